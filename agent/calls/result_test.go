package calls

import "testing"

func TestCutTextStaysText(t *testing.T) {
	for _, tt := range []struct {
		data string
		cut  bool
		want Result
	}{
		{"a€"[:3], true, Result{Data: "a"}},
		{"a€"[:3], false, Result{Data: "YeKC", Base64: true}},
		{"\xffabcde", true, Result{Data: "/2FiY2Rl", Base64: true}},
	} {
		if got := (Result{}).with([]byte(tt.data), tt.cut); got.Data != tt.want.Data || got.Base64 != tt.want.Base64 {
			t.Errorf("%q, cut %t: got %+v, want %+v", tt.data, tt.cut, got, tt.want)
		}
	}
}
