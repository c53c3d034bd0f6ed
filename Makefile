.PHONY: build demo test race fuzz soak lint bench regress queries dist shipcheck

build:
	go build -o bin/wirelatch ./cmd/wirelatch

demo: build
	@scripts/install postgresql curl
	@bin/wirelatch demo $(DEMOFLAGS)

test:
	@scripts/test $(TESTFLAGS)

race:
	@scripts/test -race $(TESTFLAGS)

fuzz:
	@scripts/install postgresql git
	@scripts/fuzz "$(or $(FUZZTIME),5m)" "$(FUZZ)"

regress:
	@test -d "$(REGRESS_SQL)" || { echo "Set REGRESS_SQL to a folder of PostgreSQL's regression scripts; see docs/postgres-compatibility.md" >&2; exit 2; }
	@scripts/install postgresql
	REGRESS_SQL="$$(cd "$(REGRESS_SQL)" && pwd)" go test -tags regress -count=1 -timeout 2h -v -run TestRegression $(TESTFLAGS) ./e2e/regress ./internal/pgcatalog

queries:
	@test -d "$(QUERIES)" || { echo "Set QUERIES to a folder with a schema.sql, and queries in other .sql files" >&2; exit 2; }
	@scripts/install postgresql
	QUERIES="$$(cd "$(QUERIES)" && pwd)" go test -count=1 -v -run TestQueries $(TESTFLAGS) ./e2e/drivers

SOAK ?= 10m

soak:
	@scripts/install postgresql iproute2
	go test -count=1 -timeout 0 -v -run TestSoak ./e2e/faults -soak $(SOAK) -connections 1000

lint:
	@scripts/lint

bench: build
	@scripts/install postgresql pgbouncer kubernetes
	go run ./bench $(BENCHFLAGS)

dist:
	@scripts/dist dist "$(VERSION)"

shipcheck:
	@e2e/ship/check $(CHECKS)
