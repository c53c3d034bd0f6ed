package postgres

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wirelatch/wirelatch/credentials"
)

const (
	// maxInlineBind is the largest Bind that is read whole. A larger one streams.
	maxInlineBind = 1 << 20

	// maxRecordedParam is how much of a value is recorded, unless it is held.
	maxRecordedParam = 1 << 10
)

// showParams puts a Bind's values in the action, each cut at limit bytes.
func (s *session) showParams(body []byte, limit int) error {
	st, length := s.pending.statement, s.pending.bindLength
	if len(body) < length {
		s.request.Action.Params = []string{fmt.Sprintf("(%d bytes of parameters)", length)}
		return nil
	}
	var bind pgproto3.Bind
	if bind.Decode(body) != nil {
		return malformed("Bind message")
	}
	types := st.paramTypes()
	params := make([]string, len(bind.Parameters))
	for i, value := range bind.Parameters {
		formats := bind.ParameterFormatCodes
		binary := len(formats) > 0 && formats[min(i, len(formats)-1)] == pgtype.BinaryFormatCode
		switch {
		case value == nil:
			params[i] = "NULL"
		case st.Script.HidesParams():
			params[i] = credentials.Redacted
		case len(value) > limit:
			params[i] = fmt.Sprintf("%s... (%d bytes)", s.showValue(value[:limit], binary, 0), len(value))
		case i < len(types):
			params[i] = s.showValue(value, binary, types[i])
		default:
			params[i] = s.showValue(value, binary, 0)
		}
	}
	s.request.Action.Params = params
	return nil
}

// boundText reads a parameter back from the action, if that shows it whole and as text.
func (s *session) boundText(number int) string {
	params := s.request.Action.Params
	if number < 1 || number > len(params) {
		return ""
	}
	if text := strings.Trim(params[number-1], "'"); quote(text) == params[number-1] {
		return text
	}
	return ""
}

// showValue writes a value as an SQL literal, or else in hexadecimal.
func (s *session) showValue(value []byte, binary bool, typeOID uint32) string {
	if binary {
		if text, ok := s.binaryAsText(value, typeOID); ok {
			return quote(text)
		}
	}
	text, valid := s.charset.decode(value)
	switch {
	case !binary:
		return quote(text)
	case !valid || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) }):
		return `\x` + hex.EncodeToString(value)
	case typeOID == pgtype.TextOID || typeOID == pgtype.VarcharOID || typeOID == pgtype.BPCharOID:
		return quote(text)
	default:
		return quote(text) + " (as binary)"
	}
}

// binaryAsText knows only the types whose size is fixed: other decoders may
// allocate whatever a value claims to hold.
func (s *session) binaryAsText(value []byte, typeOID uint32) (string, bool) {
	var codec pgtype.Codec
	switch typeOID {
	case pgtype.BoolOID:
		codec = pgtype.BoolCodec{}
	case pgtype.Int2OID:
		codec = pgtype.Int2Codec{}
	case pgtype.Int4OID:
		codec = pgtype.Int4Codec{}
	case pgtype.Int8OID:
		codec = pgtype.Int8Codec{}
	case pgtype.Float4OID:
		codec = pgtype.Float4Codec{}
	case pgtype.Float8OID:
		codec = pgtype.Float8Codec{}
	case pgtype.UUIDOID:
		codec = pgtype.UUIDCodec{}
	case pgtype.DateOID:
		codec = pgtype.DateCodec{}
	case pgtype.TimestampOID:
		codec = &pgtype.TimestampCodec{}
	case pgtype.TimestamptzOID:
		codec = &pgtype.TimestamptzCodec{ScanLocation: time.UTC}
	case pgtype.NumericOID:
		if len(value) < 8 || len(value) > 64 || !smallWord(value[2:]) || !smallWord(value[6:]) {
			return "", false // a huge weight or scale would be spelled out
		}
		codec = pgtype.NumericCodec{}
	default:
		return "", false
	}
	if s.types == nil {
		s.types = pgtype.NewMap()
	}
	decoded, err := codec.DecodeDatabaseSQLValue(s.types, typeOID, pgtype.BinaryFormatCode, value)
	return fmt.Sprint(decoded), err == nil
}

// smallWord reports whether a signed 16-bit number is near zero.
func smallWord(word []byte) bool { return word[0] == 0 || word[0] == 0xff }

func quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
