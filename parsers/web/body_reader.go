package web

import "io"

// A bodyReader goes through a body from its start, leaving it to be sent.
type bodyReader struct {
	body   Body
	seen   []byte
	offset int
}

// NewBodyReader reads a body, up to [MaxBody], and leaves it to be sent.
func NewBodyReader(body Body) io.Reader { return &bodyReader{body: body} }

// need makes n more bytes available.
func (r *bodyReader) need(n int) (err error) {
	switch want := r.offset + n; {
	case want <= len(r.seen):
	case want > MaxBody:
		return ErrTooLarge
	default:
		if r.seen, err = r.body.Peek(want); err == nil && len(r.seen) < want {
			return io.ErrUnexpectedEOF
		}
	}
	return err
}

func (r *bodyReader) next(n int) ([]byte, error) {
	if err := r.need(n); err != nil {
		return nil, err
	}
	r.offset += n
	return r.seen[r.offset-n : r.offset], nil
}

func (r *bodyReader) Read(p []byte) (int, error) {
	if err := r.need(1); err == io.ErrUnexpectedEOF { //nolint:errorlint // wrapped, it is a body that broke off
		return 0, io.EOF
	} else if err != nil {
		return 0, err
	}
	n := copy(p, r.seen[r.offset:])
	r.offset += n
	return n, nil
}

// ReadByte also keeps zlib from reading past the end of an object.
func (r *bodyReader) ReadByte() (byte, error) {
	one, err := r.next(1)
	if err != nil {
		return 0, err
	}
	return one[0], nil
}
