"""The bodies of requests and answers, from which the OpenAPI schema is made."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from mmovar.server.jobs import State
from mmovar.tasks.results import HIDDEN, Event, Seconds
from mmovar.tasks.timeline.finding import Timeline

MOST_LABELS, LONGEST_LABEL, MOST_HITS = 200, 300, 100
_AS_IS = "Whether the file's clock starts at 0, so that a browser's times are the server's."
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_LABEL)
]


class _Request(BaseModel):
    model_config = ConfigDict(extra='forbid')


class AnalysisRequest(_Request):
    labels: list[Text] = Field(min_length=1, max_length=MOST_LABELS)
    background: list[Text] = Field(
        [],
        max_length=MOST_LABELS,
        description='In the timeline, each label is judged against these too.',
    )
    window: float | None = Field(None, ge=0.5, le=600, description="An action's usual seconds.")
    threshold: float | None = Field(None, ge=0, le=1, description="By default 0.9, or a fit's own.")


class SearchRequest(_Request):
    words: Text
    top_k: int = Field(12, ge=1, le=MOST_HITS)


class Info(BaseModel):
    version: str
    model: str
    indexed_videos: int | None = Field(description='Null if the server has no index.')
    most_upload_bytes: int
    classes: list[str] = Field(description='Those that the model was fitted on, if any.')


class UploadInfo(BaseModel):
    id: str
    duration: float
    plays_as_is: bool = Field(description=_AS_IS)


class LabelScore(BaseModel):
    label: str
    score: float = Field(description='The probability among the labels.')
    independent: float = Field(description='A score that no other label changes.')


class Ranking(BaseModel):
    predictions: list[LabelScore]


class Analysis(Ranking):
    timeline: Timeline
    heat_map: str | None = Field(
        description='A PNG as a data URL, if the model can explain itself.'
    )


class Copy(BaseModel):
    url: str


class JobInfo(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    state: State
    progress: float
    result: Analysis | Copy | None
    error: str | None


class Hit(Event):
    label: Annotated[str, HIDDEN] = ''
    name: str = Field(description="The video's path below the folder that holds them all.")
    peak: Seconds
    video_url: str
    plays_as_is: bool = Field(description=_AS_IS)
    thumbnail_url: str
    clip_url: str = Field(description='The moment as H.264, cut to its first ten minutes.')


class Hits(BaseModel):
    hits: list[Hit]
    left_out: int = Field(description='Hits whose videos have changed or gone since indexing.')
