"""What a task finds in its process."""


async def test_what_a_task_or_a_check_changes_does_not_reach_the_next(service):
    service.write("""
        import sys
        os.environ["FROM_IMPORT"] = "kept"
        def look():
            mask = os.umask(0o777)
            seen = [os.environ.get(name) for name in ("AWS_PROFILE", "FLAGS", "FROM_IMPORT")]
            mark("seen", what=[*seen, mask, os.getcwd(), "/mine" in sys.path])
            os.environ["AWS_PROFILE"] = "production"
            del os.environ["FLAGS"]
            os.chdir("/")
            sys.path.append("/mine")
        with DAG("d"):
            def looks(state):
                look()
                state["n"] = state.get("n", 0) + 1
                return state["n"] == 3
            chain(*[task(look)() for _ in range(3)], task.sensor(looks, deferrable=True, poke_interval=0.01)())
    """)
    await service.serve()
    assert (await service.run("d")).state == "success"
    marks = service.marks("seen")
    assert len({mark["pid"] for mark in marks}) < len(marks) == 6
    assert [mark["what"] for mark in marks] == [marks[0]["what"]] * 6
    assert marks[0]["what"][:3] == [None, str(service.flags), "kept"]


async def test_a_task_gets_no_token_or_key_of_the_service(service):
    service.write("""
        with DAG("d"):
            task(lambda: [open("/proc/self/environ").read(), dict(os.environ)], task_id="t")()
    """)
    tokens = {
        f"TRIGGERER_{name}": f"the-long-{name}-of-this-service" for name in ("TOKEN", "READ_TOKEN", "SIGNAL_TOKEN")
    }
    await service.serve(**tokens)
    seen = str((await service.run("d")).task("t").result)
    assert "MARKS" in seen and "of-this-service" not in seen and "key-for-the-tests" not in seen
