BIN := .venv/bin

.PHONY: demo test test-extras benchmark setup

demo: setup
	$(BIN)/drive-imitate demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-extras: setup
	tools/setup.sh ray,gym-torcs,mujoco
	$(BIN)/pytest -m extras

benchmark: setup
	$(BIN)/python -m tools.benchmark

setup:
	@tools/setup.sh test
