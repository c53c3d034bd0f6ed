package config

import "github.com/wirelatch/wirelatch/credentials"

// SharedState says where replicas keep their state.
type SharedState struct {
	// URL gives the database's, and Key what the gateway's keys are encrypted with there.
	URL, Key credentials.Source

	unset []string // variables that unlock either
}

// Sources are none if s is nil.
func (s *SharedState) Sources() []credentials.Source {
	if s == nil {
		return nil
	}
	return []credentials.Source{s.URL, s.Key}
}

func (s *SharedState) describe() string {
	if s == nil {
		return ""
	}
	return s.URL.String() + s.Key.String()
}

// Equal reports whether two gateway blocks say the same.
func (s Settings) Equal(other Settings) bool {
	sameSources := s.Shared.describe() == other.Shared.describe() && s.OTLP.describe() == other.OTLP.describe()
	s.Shared, other.Shared, s.OTLP, other.OTLP = nil, nil, nil, nil
	return sameSources && s == other
}

func decodeSharedState(b *block) *SharedState {
	var read Credential
	shared := &SharedState{URL: b.secret("state", &read), Key: b.secret("state_key", &read)}
	switch {
	case b.has("state") && !b.has("state_key"):
		b.fail(b.at("state"), `state needs state_key = env("WIRELATCH_STATE_KEY") or another secret, which encrypts the gateway's keys in the database`)
	case b.has("state_key") && !b.has("state"):
		b.fail(b.at("state_key"), "state_key has no effect without state; set that too, or remove this")
	}
	if shared.URL == nil || shared.Key == nil {
		return nil
	}
	shared.unset = read.Unset
	return shared
}
