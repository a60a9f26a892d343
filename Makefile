.PHONY: demo inference test pins schemas
BIN := .venv/bin

demo:
	@scripts/setup.sh
	$(BIN)/robotd demo

# Adds torch and LeRobot with its commands, and what datasets and policy servers need.
inference:
	@scripts/setup.sh inference,datasets,remote,lerobot

test:
	@scripts/setup.sh inference,datasets,remote,lerobot,dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

# After changing a message in robotd/protocol.
schemas:
	$(BIN)/python -m robotd.protocol.schemas docs/schemas

# After changing the dependencies in pyproject.toml.
pins:
	@scripts/setup.sh
	PATH="$$PATH:.tools/bin" uv pip compile --quiet --universal --all-extras --no-header \
		--no-annotate --python-version 3.12 pyproject.toml -o constraints.txt
