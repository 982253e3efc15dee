"""What `helm test` runs. It takes the roles that must be there, and the web Service's URL if there is one."""

import json
import subprocess
import sys
import urllib.request

roles, *urls = sys.argv[1:]
answer = subprocess.run(["triggerer", "status", "--json"], stdout=subprocess.PIPE)
if answer.returncode:
    sys.exit(answer.returncode)
status = json.loads(answer.stdout)

live = {role for node in status["nodes"] for role in node["roles"]}
problems = [f"no {role} has joined the database" for role in roles.split(",") if role and role not in live]
problems += [f"{broken['file']} cannot be used: {broken['error']}" for broken in status["import_errors"]]
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for url in urls:
    try:
        direct.open(url, timeout=10)
    except OSError as error:
        problems.append(f"{url} is not ready: {error}")

if problems:
    sys.exit("\n".join(problems))
print(f"ok: {len(status['nodes'])} nodes, with the roles {', '.join(sorted(live))}")
