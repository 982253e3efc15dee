from tests.sensors.conformance import Case


class ExternalTask(Case):
    """It has no fault of its own: its system is the store, without which the node makes no check at all."""

    sensor = "ExternalTaskSensor"
    prelude = """
        def upstream(name):
            with DAG(name):
                EmptyOperator(task_id="load")
            return name
    """
    arguments = """
        external_dag_id=upstream(name), external_task_id="load", execution_date_fn=lambda date: "2026-05-01",
        check_existence=True
    """

    async def make_ready(self, name):
        await self.service.client.start(name, run_id=f"run of {name}", logical_date="2026-05-01")

    def expected(self, name):
        return [f"run of {name}"]
