package forbidden

import "strings"

// Within reports whether path is folder or lies below it. Both are clean and absolute.
func Within(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}
