"""The routes for videos that clients send."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from mmovar.encoding.model import Model
from mmovar.server import analysis, schemas
from mmovar.server.jobs import Job, Jobs
from mmovar.server.uploads import Uploads
from mmovar.tasks.results import Event
from mmovar.video.writing import plays_as_is

VIDEO_PATHS = ('/api/predict', '/api/uploads')
_BINARY = {'application/octet-stream': dict(schema=dict(type='string', format='binary'))}
_VIDEO_BODY = dict(requestBody=dict(required=True, content=_BINARY))


def upload_routes(model: Model, uploads: Uploads, jobs: Jobs) -> APIRouter:
    routes = APIRouter(prefix='/api', tags=['videos'])

    @routes.post('/predict', openapi_extra=_VIDEO_BODY)
    async def predict(
        request: Request,
        label: Annotated[list[schemas.Text], Query(max_length=schemas.MOST_LABELS)],
    ) -> schemas.Ranking:
        """Rank the labels for the video in the body, which is then removed."""
        jobs.check_room()
        upload = await uploads.receive(request.stream())
        try:
            job = jobs.submit(upload.id, partial(analysis.predict, model, upload, label))
            return await jobs.result_of(job, request)
        finally:
            uploads.remove(upload.id)

    @routes.post('/uploads', status_code=201, openapi_extra=_VIDEO_BODY)
    async def upload(request: Request) -> schemas.UploadInfo:
        """Keep the video in the body until it is deleted, or has been idle for an hour."""
        upload = await uploads.receive(request.stream())
        as_is = await run_in_threadpool(plays_as_is, upload.source)
        return schemas.UploadInfo(id=upload.id, duration=upload.duration, plays_as_is=as_is)

    @routes.delete('/uploads/{upload_id}', status_code=204)
    def remove_upload(upload_id: str) -> None:
        """Remove a video, with its features and its jobs."""
        uploads.remove(uploads.get(upload_id).id)

    @routes.post('/uploads/{upload_id}/analyses', status_code=202, response_model=schemas.JobInfo)
    def analyse(upload_id: str, asked: schemas.AnalysisRequest) -> Job:
        """Start on a ranking and a timeline. Other labels for the same video encode nothing."""
        return jobs.submit(
            upload_id, partial(analysis.analyse, model, uploads.get(upload_id), asked)
        )

    @routes.get('/uploads/{upload_id}/segments')
    def segments(upload_id: str, threshold: float) -> list[Event]:
        """Return the segments of the last analysis at another threshold."""
        if (timeline := uploads.get(upload_id).timeline) is None:
            raise HTTPException(
                409, 'There is no timeline yet. Start an analysis, and wait for it.'
            )
        return timeline.at(threshold).segments

    @routes.post('/uploads/{upload_id}/copies', status_code=202, response_model=schemas.JobInfo)
    def make_copy(upload_id: str) -> Job:
        """Start on a copy that any browser plays."""
        return jobs.submit(upload_id, partial(analysis.copy, uploads.get(upload_id)), 'copies')

    @routes.get('/uploads/{upload_id}/copy.mp4', response_class=FileResponse)
    def get_copy(upload_id: str) -> FileResponse:
        """Return that copy."""
        if not (path := uploads.get(upload_id).copy).exists():
            raise HTTPException(404, 'There is no copy yet. Start one, and wait for its job.')
        return FileResponse(path)

    @routes.get('/jobs/{job_id}', response_model=schemas.JobInfo)
    async def get_job(job_id: str, wait: Annotated[float, Query(ge=0, le=60)] = 0) -> Job:
        """Return a job's state, after waiting up to that many seconds for its end."""
        job = jobs.get(job_id)
        if job.owner:
            uploads.get(job.owner)  # A video that is being waited for isn't idle.
        if job.is_open:
            await asyncio.wait([asyncio.wrap_future(job.ended)], timeout=wait)
        return job

    @routes.delete('/jobs/{job_id}', response_model=schemas.JobInfo)
    def cancel_job(job_id: str) -> Job:
        """Stop a job. What it has encoded is kept for the next."""
        jobs.cancel(job := jobs.get(job_id))
        return job

    return routes
