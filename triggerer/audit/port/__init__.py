"""`--port`: turns Airflow's DAG files into ours. A file with any obstacle is left whole."""

from triggerer.audit import offer
from triggerer.audit.port.arguments import port_arguments
from triggerer.audit.port.dates import check_dates
from triggerer.audit.port.imports import port_imports
from triggerer.audit.port.meanings import note_changes_of_meaning
from triggerer.audit.port.plan import Port
from triggerer.audit.port.uses import check_uses
from triggerer.audit.script import Script
from triggerer.audit.tasks import Tasks


def plan_ports(tasks: Tasks) -> dict[Script, Port]:
    """A plan for each audited file that needs Airflow, itself or through the modules that it imports."""
    project = tasks.project
    scripts = list(project.scripts)
    imports = {}
    for script in scripts:
        imports[script] = project.imported_by(script)
        scripts += {other for _, other in imports[script] if other not in imports and other not in scripts}
    audited = set(project.scripts)
    plans = {script: _plan(script, tasks) for script in project.scripts if _is_airflows(script, tasks)}
    stuck = {script for script in scripts if script not in audited and _is_airflows(script, tasks)}
    stuck |= {script for script, plan in plans.items() if plan.obstacles}
    while more := {script for script in scripts if any(other in stuck for _, other in imports[script])} - stuck:
        stuck |= more
    for script in audited:
        for alias, other in imports[script]:
            if other in stuck:
                why = "is left whole" if other in audited else "needs Airflow, and is not among the paths given"
                plans.setdefault(script, Port(script, tasks)).block(alias, f"it imports {other.path.name}, which {why}")
            elif script in stuck and other in plans:
                plans.setdefault(script, Port(script, tasks)).note(
                    alias, f"it imports {other.path.name}, which is ported; Airflow needs the original"
                )
    return plans


def _is_airflows(script: Script, tasks: Tasks) -> bool:
    names = [*(dotted for *_, dotted in script.imports()), *(site.root for site in tasks.sites(script))]
    return any(offer.is_airflows(name) and not offer.is_providers_trigger(name) for name in names)


def _plan(script: Script, tasks: Tasks) -> Port:
    port = Port(script, tasks)
    for step in (port_imports, port_arguments, check_uses, check_dates):
        step(port)
    if not port.obstacles:
        note_changes_of_meaning(port)
    return port
