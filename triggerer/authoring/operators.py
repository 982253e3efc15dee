"""The built-in operators: Python, Bash and nothing."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from triggerer.authoring.errors import Explained, SkipTask, UsageError
from triggerer.authoring.links import Output
from triggerer.authoring.operator import BaseOperator
from triggerer.authoring.parameters import call_with_context


class EmptyOperator(BaseOperator):
    """Does nothing. Use it to join or split branches."""

    def execute(self, context: Any) -> None:
        return None


class CallsPython(BaseOperator):
    """The parameters that PythonOperator and PythonSensor share."""

    template_fields = ("op_args", "op_kwargs", "templates_dict")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not callable(python_callable):
            raise UsageError(f"python_callable must be the function itself, with no (); got {python_callable!r}")
        if isinstance(op_args, str | Mapping):
            raise UsageError(f"op_args must be a list of arguments; got {op_args!r}")
        self.python_callable = python_callable
        self.op_args, self.op_kwargs, self.templates_dict = op_args, op_kwargs, templates_dict

    def call(self, context: Any) -> Any:
        context["templates_dict"] = self.templates_dict
        return call_with_context(self.python_callable, self.op_args or (), self.op_kwargs or {}, context)


class PythonOperator(CallsPython):
    """Calls a function, plain or async. It also gets the context values that its parameters name."""

    def execute(self, context: Any) -> Any:
        return self.call(context)


class BashOperator(BaseOperator):
    """Runs a Bash command, and returns the last line of its output. Pass text from outside through `env`.

    `env` replaces the environment, unless `append_env` is set. With no `cwd`, it runs in a temporary folder.
    """

    template_fields = ("bash_command", "env", "cwd")
    code_fields = {"bash_command": "env"}  # noqa: RUF012

    def __init__(
        self,
        *,
        bash_command: str,
        env: Mapping[str, Any] | None = None,
        append_env: bool = False,
        output_encoding: str = "utf-8",
        skip_on_exit_code: int | Collection[int] | None = 99,
        cwd: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(bash_command, str | Output):
            raise UsageError(f"bash_command must be one text, as typed in a shell; got {bash_command!r}")
        self.bash_command, self.env, self.append_env = bash_command, env, append_env
        self.output_encoding, self.cwd = output_encoding, cwd
        self.skip_codes = [skip_on_exit_code] if isinstance(skip_on_exit_code, int) else list(skip_on_exit_code or ())

    def execute(self, context: Any) -> str:
        code, last_line = run_bash(self.bash_command, self.env, self.append_env, self.cwd, self.output_encoding)
        if code in self.skip_codes:
            raise SkipTask(f"the command exited with code {code}")
        if code:
            raise Explained(f"{self.defined_at}: the command exited with code {code}: {last_line}")
        return last_line


def run_bash(
    command: str, env: Mapping[str, Any] | None, append_env: bool, cwd: str | None, encoding: str
) -> tuple[int, str]:
    """Run a command with its output copied to the task's log. Return its exit code and last line."""
    inherited = os.environ if env is None or append_env else {"PATH": os.environ.get("PATH", os.defpath)}
    last_line = ""
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            ["bash", "-c", command],
            cwd=cwd or scratch,
            env={**inherited, **{name: str(value) for name, value in (env or {}).items()}},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding=encoding,
            errors="replace",
        ) as process,
    ):
        assert process.stdout
        try:
            while line := process.stdout.readline(1 << 20):
                print(line, end="")
                last_line = line.rstrip() or last_line
            process.wait()
        finally:
            process.kill()
    return process.returncode, last_line
