package cli

import (
	"bytes"
	"testing"
)

func TestAProgramsInputIsBounded(t *testing.T) {
	input := make([]byte, 16<<20+1)
	if read, err := ReadInput(bytes.NewReader(input[1:])); len(read) != 16<<20 {
		t.Errorf("read %d bytes (%v)", len(read), err)
	}
	if _, err := ReadInput(bytes.NewReader(input)); err == nil {
		t.Error("more than 16 MiB was taken")
	}
}
