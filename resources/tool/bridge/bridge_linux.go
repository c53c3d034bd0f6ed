package bridge

import "C" // which links the C file in
