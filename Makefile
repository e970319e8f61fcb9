# Each target installs what it needs. ARGS go to the program: make run ARGS='--listen 127.0.0.1:6000'
# Every cargo command says --workspace, so that all of them share one build of the dependencies.

RELEASE := $(or $(CARGO_TARGET_DIR),target)/release

.PHONY: run build package test torture fuzz lint bench sweep build-tools

run: build
	@'$(RELEASE)/pgaq' serve $(ARGS)

build: build-tools
	@scripts/build

package: build
	@scripts/package '$(RELEASE)/pgaq' '$(RELEASE)/packages'

test: build-tools
	@for install in tests/*/install; do $$install || exit; done
	cargo test --workspace --locked --no-fail-fast $(ARGS)

# The test itself is a debug build, since a release one would put an unguided program in the guided one's place.
torture: build
	@tests/torture/install
	PGAQ_TORTURE_PROGRAM="$${PGAQ_TORTURE_PROGRAM:-$(RELEASE)/pgaq}" \
		cargo test --workspace --locked --test server -- --ignored torture::long_run

fuzz: build-tools
	@tests/fuzz/run $(ARGS)

lint: build-tools
	cargo fmt --all --check
	cargo clippy --workspace --locked --all-targets --all-features -- -D warnings
	@scripts/lint

bench: build-tools
	@bench/install >/dev/null
	@$(MAKE) --no-print-directory build
	@'$(RELEASE)/pgaq-bench' --peers "$$(bench/install)" $(ARGS)

sweep: build
	@tests/clients/install
	@"$${PGAQ_CLIENTS:-$${XDG_CACHE_HOME:-$$HOME/.cache}/pgaq/clients}/python/bin/python" -B bench/sweep/main.py \
		'$(RELEASE)/pgaq' $(ARGS)

build-tools:
	@scripts/build-tools
