# The system's own Python, if it will do: it is built with optimisations that pyenv's lacks.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, tomllib' 2>/dev/null && echo /usr/bin/python3 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest

.PHONY: help install demo lint quick test docs reference answers constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(VENV)/installed ## Install trueup and the tools to develop it, in .venv
	@$(BIN)/python -m compileall -q src

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install ## Apply examples/web.yaml to a real OpenStack on this machine
	$(BIN)/trueup sandbox up
	$(BIN)/trueup apply examples/web.yaml --sandbox --yes
	$(BIN)/trueup plan examples/web.yaml --sandbox --check
	@echo
	@echo "The second plan is empty. To go on, run '. $(BIN)/activate' and try:"
	@echo "  trueup show examples/web.yaml --sandbox"
	@echo "  trueup plan examples/web.yaml --sandbox --var flavor=m1.small --var 'zones=[a, b, c]'"
	@echo "  trueup destroy examples/web.yaml --sandbox --allow-data-loss"
	@echo "  trueup sandbox down"
	@echo
	@echo "To order from the example catalog in the console, make a token and start the server:"
	@echo "  export TRUEUP_CATALOG=examples/catalog.py"
	@echo "  trueup token create me --role admin --sandbox"
	@echo "  trueup serve --sandbox"
	@echo "Then open http://127.0.0.1:8420/ and sign in with the token."

lint: install ## Run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: lint ## Lint, and run the tests that need no server
	$(PYTEST) -m 'not server and not campaign'

test: lint ## Lint, and run every test but the long campaigns
	$(PYTEST) --numprocesses 4 --dist loadgroup -m 'not campaign'
	@echo "The sandbox is still up, for the next run. To stop it: $(BIN)/trueup sandbox down"

docs: install ## Build the manual as a site with search, in site/
	$(BIN)/mkdocs build

reference: install ## Generate the reference of kinds, commands and routes, in docs/reference/
	$(BIN)/python -m trueup.views.reference docs/reference
	$(BIN)/python -m tools.reference docs/reference

answers: install ## Record the clouds' answers in each kind's scenario, for its offline tests
	RECORD_ANSWERS=1 $(PYTEST) tests/openstack/test_scenario.py tests/kubevirt/test_scenario.py
	RECORD_ANSWERS=1 $(PYTEST) tests/extras/test_scenario.py -m server

constraints: ## Pin the versions that .venv has
	$(BIN)/pip freeze --exclude-editable > constraints.txt

# Campaigns: too long for `make test`.
.PHONY: chaos chaos-ovs chaos-ovn kubevirt-campaign test-estates test-extras test-lifecycle test-logins test-moving test-netbox test-packets test-real-upgrade test-zed server-campaign upgrade-campaign

ON_OVN := TRUEUP_SANDBOX_DIR=$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/trueup/chaos-ovn

chaos: chaos-ovs chaos-ovn ## Run over 1,000 rounds of random stacks under faults, more killed runs, and the fuzzers

chaos-ovs: install ## Run the half of `chaos` that is on Open vSwitch, with KubeVirt and the fuzzers
	$(PYTEST) --numprocesses 4 --dist loadgroup tests/chaos tests/kubevirt/test_chaos.py \
		tests/openstack/test_kills.py

chaos-ovn: install ## Run the half that is on OVN. Needs Debian 12
	$(ON_OVN) $(BIN)/trueup sandbox up --backend ovn --port 15300
	trap '$(ON_OVN) $(BIN)/trueup sandbox down' EXIT; \
	$(ON_OVN) $(PYTEST) --numprocesses 4 tests/chaos/test_chaos.py tests/chaos/test_extras_chaos.py

kubevirt-campaign: install ## Kill applies and destroys of a KubeVirt stack, with more seeds
	$(PYTEST) -m campaign tests/kubevirt

test-estates: install ## Apply the larger examples: a telco's network, Kubespray's machines, and a cloud's own configuration
	$(PYTEST) -m campaign tests/openstack/test_estates.py tests/openstack/test_examples.py

test-extras: install ## Run the further services' scenarios, rollouts behind a load balancer, and killed runs
	$(PYTEST) -m campaign tests/extras

test-lifecycle: install ## Run the long campaigns over the lifecycle of services
	$(PYTEST) -m campaign tests/services tests/allocation/test_processes.py

test-logins: install ## Hold a table of logins against the openstack command, which it installs
	$(PYTEST) -m campaign tests/openstack/test_login.py

test-moving: install ## Take over from OpenTofu, Heat and Ansible, which are installed on first use
	$(PYTEST) -m campaign tests/manual

test-netbox: install ## Test allocation against a real NetBox, which is installed on first use
	$(PYTEST) -m campaign tests/allocation/test_netbox.py

test-packets: install ## Send real TCP through examples/web.yaml, on OVN in network namespaces. Needs root
	$(PYTEST) -m campaign tests/ovn/test_packets.py

ON_ZED := tests/openstack/test_scenario.py tests/openstack/test_examples.py \
	tests/openstack/test_older_releases.py

test-zed: install ## Run every kind's scenario and the examples on Debian 12's Zed packages. Needs root
	$(PYTEST) --zed ovs $(ON_ZED)
	$(PYTEST) --zed ovn $(ON_ZED) tests/ovn/test_networking.py

server-campaign: install ## Kill workers during orders, steps, signals, children and deliveries, and restart PostgreSQL
	$(PYTEST) -m campaign --capture no tests/server

upgrade-campaign: install ## Kill a rollout after every step, and run the longer rollouts of the control plane
	$(PYTEST) -m campaign --capture no tests/upgrade --ignore tests/upgrade/real

test-real-upgrade: install ## Upgrade Debian 12's own OpenStack and OVN packages under real packets, as root
	$(PYTEST) -m campaign --capture no tests/upgrade/real

# Benchmarks.
.PHONY: bench bench-balancers bench-kubevirt bench-services bench-server bench-console

bench: install ## Time trueup against OpenTofu, Ansible and a hand-written floor
	$(BIN)/python -m bench.startup
	$(BIN)/python -m bench.scale
	$(BIN)/python -m bench.modules
	$(BIN)/python -m bench.upload
	$(BIN)/python -m bench.peers
	$(BIN)/python -m bench.phases

bench-balancers: install ## Time 10 load balancers of 10 members each against OpenTofu
	$(BIN)/python -m bench.balancers

bench-kubevirt: install ## Time a no-change plan of 200 VMs against Ansible's kubevirt_vm
	$(BIN)/python -m bench.kubevirt

bench-services: install ## Time claims in full pools, and updates among many instances
	$(BIN)/python -m bench.claims
	$(BIN)/python -m bench.updates

bench-server: install ## Time the API among many instances, orders with 1, 2 and 4 workers, and sweeps
	$(BIN)/python -m bench.server
	$(BIN)/python -m bench.sweep

bench-console: install ## Time the console's inventory with 10,000 instances against 100
	$(BIN)/python -m bench.console
