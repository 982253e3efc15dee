"""Sandboxed Jinja templates. Those that become SQL or shell code never see text from outside."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from triggerer.authoring.context import Context, fresh
from triggerer.authoring.errors import UsageError
from triggerer.authoring.from_airflow import advice

if TYPE_CHECKING:
    import jinja2

_FROM_OUTSIDE = frozenset({"conf", "run_id", "events", "state", "ti", "task_instance", "dag_run"})

MACROS = SimpleNamespace(
    datetime=datetime,
    timedelta=timedelta,
    ds_add=lambda ds, days: (date.fromisoformat(ds) + timedelta(days=days)).isoformat(),
    ds_format=lambda ds, source, target: datetime.strptime(ds, source).strftime(target),
)


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


@functools.cache
def _environment() -> jinja2.Environment:
    import jinja2.sandbox  # On use: most steps have no template, and the import takes 30 ms.

    # No comment syntax, since `${#array[@]}` is ordinary shell.
    environment = jinja2.sandbox.SandboxedEnvironment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, comment_start_string="{#\0"
    )
    environment.filters.update(
        ds=lambda value: value.strftime("%Y-%m-%d"),
        ds_nodash=lambda value: value.strftime("%Y%m%d"),
        ts=lambda value: value.isoformat(),
        ts_nodash=lambda value: value.strftime("%Y%m%dT%H%M%S"),
    )
    return environment


@functools.lru_cache(maxsize=2048)
def _names_in(source: str) -> frozenset[str]:
    import jinja2.meta

    return frozenset(jinja2.meta.find_undeclared_variables(_environment().parse(source)))


@functools.lru_cache(maxsize=2048)
def _compile(source: str) -> jinja2.Template:
    return _environment().from_string(source)


def refuse_outside_text(field: str, what: str, safe_way: str) -> UsageError:
    return UsageError(
        f"`{field}` may not use {what}, because text from outside could become code; pass it through `{safe_way}`"
    )


def check(source: str, field: str, safe_way: str | None) -> None:
    """Refuse a template that cannot be read, or that would put text from outside into code."""
    import jinja2

    try:
        names = _names_in(source)
    except jinja2.TemplateError as error:
        hint = "put braces that are no template in {% raw %}…{% endraw %}"
        raise UsageError(f"in the template of `{field}`: {str(error.message).rstrip('.')}; {hint}") from None
    if safe_way and (unsafe := names & _FROM_OUTSIDE):
        raise refuse_outside_text(field, f"`{min(unsafe)}`", safe_way)


def render(source: str, field: str, context: Context, safe_way: str | None = None) -> str:
    """Render one template. With `safe_way`, the field holds code, and that parameter is where values belong."""
    import jinja2

    constants: Mapping[str, Any] = {"macros": MACROS, **context.dag.user_defined_macros}
    check(source, field, safe_way)
    names = _names_in(source)
    try:
        given = {**constants, **{name: context[name] for name in names if name in context}}
        text = _compile(source).render(given)
        if safe_way and "params" in names:
            declared = context.declared_params()
            overridden = [name for name in declared if repr(given["params"].get(name)) != repr(declared[name])]
            if overridden and text != _compile(source).render(given, params=fresh(declared)):
                raise refuse_outside_text(field, f"params that `conf` overrides ({', '.join(overridden)})", safe_way)
        return text
    except jinja2.UndefinedError as error:
        known = [*context, *constants]
        hint = "".join(advice(name, known) for name in sorted(names.difference(known))[:1])
        raise UsageError(f"in the template of `{field}`: {error}{hint}") from None
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"in the template of `{field}`: {error}") from None
