.PHONY: build demo test lint bench

build:
	go build -o bin/wirelatch ./cmd/wirelatch

demo: build
	@scripts/install postgresql curl
	@bin/wirelatch demo $(DEMOFLAGS)

test:
	@scripts/install
	go test -race $(TESTFLAGS) ./...

# With -race, lint reuses the tests' build of the two large C libraries.
lint:
	@scripts/install golangci-lint
	go vet -race ./...
	GOFLAGS="$$(go env GOFLAGS) -race" "$$(scripts/install --cache)/go/golangci-lint/golangci-lint" run

bench: build
	@scripts/install postgresql pgbouncer
	go run ./bench $(BENCHFLAGS)
