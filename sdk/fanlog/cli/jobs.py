"""`fanlog jobs`, and the progress bar of every command that starts one."""

import typer

import fanlog
from fanlog.cli.names import connect
from fanlog.cli.options import AsJson
from fanlog.cli.output import progress_bar, show, tell

app = typer.Typer(
    name="jobs", help="Watch or cancel a replay, redrive, recovery or purge.", no_args_is_help=True
)


def follow(client: "fanlog.Client", job_id: str, *, wait: bool, as_json: bool) -> None:
    if not wait:
        return show({"jobId": job_id}, as_json)
    try:
        with progress_bar("Working") as update:
            job = client.wait_for_job(job_id, on_progress=lambda job: update(job.processed, job.total))
    except KeyboardInterrupt:
        tell(f"The job carries on. To stop it: fanlog jobs cancel {job_id}")
        raise
    return show(job, as_json)


@app.command()
def get(ctx: typer.Context, job_id: str, as_json: AsJson = False) -> None:
    """Show a job's status."""
    show(connect(ctx).get_job(job_id), as_json)


@app.command()
def wait(ctx: typer.Context, job_id: str, as_json: AsJson = False) -> None:
    """Wait for a job. Exits with 1 if it fails or is cancelled."""
    follow(connect(ctx), job_id, wait=True, as_json=as_json)


@app.command()
def cancel(ctx: typer.Context, job_id: str, as_json: AsJson = False) -> None:
    """Stop a job. What it has already done stays done."""
    client = connect(ctx)
    client.cancel_job(job_id)
    show(client.get_job(job_id), as_json)
