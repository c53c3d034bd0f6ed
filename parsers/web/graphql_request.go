package web

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A graphqlRequest is one document, with what is sent beside it.
type graphqlRequest struct {
	query     string
	operation string // empty if any operation in the document might run
	variables jsontext.Value
}

// documentParameters can supply a document or its variables on some server.
var documentParameters = []string{"query", "variables", "extensions", "id", "documentId", "doc_id", "queryId", "operationId", "operations", "_json"}

func suppliesDocument(parameters string) bool {
	return slices.ContainsFunc(documentParameters, func(name string) bool { return looseQuery(parameters, name) != nil })
}

// graphqlRequests returns nil for a request with no document, as for a playground.
func graphqlRequests(r *request) ([]graphqlRequest, error) {
	data, err := Whole(r.Request, r.body)
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0 && r.URL.RawQuery == "" && r.Method != http.MethodPost:
		return nil, nil
	case len(data) == 0:
		return graphqlForm(r.URL.RawQuery)
	case suppliesDocument(r.URL.RawQuery):
		return nil, errors.New("both the URL and the body give GraphQL parameters; give them in one place")
	}
	batch, err := graphqlBody(r.Header, data)
	if r.URL.RawQuery != "" { // it may choose another operation
		for i := range batch {
			batch[i].operation = ""
		}
	}
	return batch, err
}

func graphqlBody(header http.Header, data []byte) ([]graphqlRequest, error) {
	mediaType, err := MediaType(header)
	switch {
	case err != nil:
		return nil, err
	case mediaType == "application/graphql" && !jsontext.Value(withoutBOM(data)).IsValid():
		return []graphqlRequest{{query: string(data)}}, nil
	case mediaType == formType && !looksLikeJSON(data):
		return graphqlForm(string(data))
	case mediaType == formType && !suppliesDocument(string(data)): // JSON from curl -d
	case !isJSON(mediaType):
		return nil, fmt.Errorf("GraphQL cannot be read from a body of type %.80s; send application/json", mediaType)
	}
	messages, _, err := readBatch(data)
	if err != nil {
		return nil, err
	}
	return graphqlEnvelopes(messages...)
}

func graphqlForm(text string) ([]graphqlRequest, error) {
	values, err := url.ParseQuery(text)
	if err != nil {
		return nil, fmt.Errorf("the GraphQL parameters cannot be read: %w", err)
	}
	message := envelope{}
	for key, given := range values {
		if len(given) > 1 {
			return nil, errRepeated(key)
		}
		if key != "variables" && key != "extensions" {
			if message[key], err = jsontext.AppendQuote(nil, given[0]); err != nil {
				return nil, fmt.Errorf("%.80q is not UTF-8", key)
			}
		} else if given[0] != "" {
			message[key] = jsontext.Value(given[0])
		}
	}
	return graphqlEnvelopes(message)
}

func graphqlEnvelopes(messages ...envelope) ([]graphqlRequest, error) {
	batch := make([]graphqlRequest, len(messages))
	for i, message := range messages {
		query, queryErr := message.text("query")
		operation, operationErr := message.text("operationName")
		variables, variablesErr := message.get("variables")
		if err := errors.Join(queryErr, operationErr, variablesErr); err != nil {
			return nil, err
		}
		if query == "" {
			return nil, errors.New("the request has no query text, and a persisted query cannot be judged; send the text")
		}
		if err := message.only("query", "operationName", "variables", "extensions"); err != nil {
			return nil, err
		}
		if err := checkPersisted(message, query); err != nil {
			return nil, err
		}
		batch[i] = graphqlRequest{query: query, operation: operation, variables: variables}
	}
	return batch, nil
}

// checkPersisted requires a hash to name the query beside it, since a server
// may run what the hash names instead.
func checkPersisted(message envelope, query string) error {
	extensions, err := message.inner("extensions")
	if err != nil {
		return err
	}
	persisted, err := extensions.inner("persistedQuery")
	if persisted == nil {
		return err
	}
	sum := sha256.Sum256([]byte(query))
	if hash, _ := persisted.text("sha256Hash"); hash != hex.EncodeToString(sum[:]) {
		return errors.New("persistedQuery does not have the SHA-256 of the query beside it; remove it")
	}
	return persisted.only("version", "sha256Hash")
}
