package scrub

// Mask returns data with each secret overwritten by as many bytes, so that offsets stay true.
func (s *Set) Mask(data []byte) []byte {
	if s.IsEmpty() {
		return data
	}
	clean, _ := s.replace(data, fitted, true)
	return clean
}

// Longest is the length of the longest spelling. To mask a part of something,
// mask that much more on each side.
func (s *Set) Longest() int { return s.longest }
