import asyncio

from posetune.execution.jobs import Jobs


def test_a_job_outlives_a_lost_caller_and_a_run_that_died_as_it_waited():
    async def story():
        await (jobs := Jobs()).keep(1)
        dead = asyncio.create_task(jobs.take(0))
        lost, again = (asyncio.create_task(jobs.run("job", work)) for work in (b"work", b"twice"))
        assert await dead == await jobs.take(0) == b"work"
        await jobs.finish(0, error := ValueError())
        assert await lost is await again is error
        await jobs.keep(0)
        assert await jobs.take(0) is None

    asyncio.run(asyncio.wait_for(story(), 10))


def test_nobody_waits_for_runs_that_cannot_start():
    async def story():
        await (jobs := Jobs()).keep(1)
        caller = asyncio.create_task(jobs.run("job", b"work"))
        for _ in range(3):
            await asyncio.sleep(0)
            assert not caller.done()
            await jobs.finish(0, error := OSError())
        assert await caller is error

    asyncio.run(asyncio.wait_for(story(), 10))
