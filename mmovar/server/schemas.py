"""The bodies of requests and answers, from which the OpenAPI schema is made."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from mmovar.encoding.regions import Box
from mmovar.server.jobs import State
from mmovar.tasks.results import Seconds
from mmovar.tasks.timeline.finding import Timeline

MOST_LABELS, LONGEST_LABEL, MOST_HITS = 200, 300, 100
COPY_SIDE, LONGEST_CLIP = 480, 600
_AS_IS = "Whether the file's clock starts at 0, so that a browser's times are the server's."
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_LABEL)
]
Time = Annotated[float, Field(ge=0, le=10**6)]
Number = Annotated[int, Field(ge=0, le=2**62)]
_CONTENT = 'A digest of the video, which its marks have too.'
_WHEN = "Of recording, in ISO 8601. Without a zone, it is the server's time."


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
    folder: str = Field('', alias='in', max_length=4096, description="One of the server's folders.")
    after: str | None = Field(None, max_length=40, description=_WHEN)
    before: str | None = Field(None, max_length=40, description=_WHEN)


class Span(_Request):
    start: Time
    end: Time


class MarkRequest(Span):
    video_id: str = Field(description="A moment's, or an upload's id.")
    label: Text
    is_right: bool


class ModelRequest(_Request):
    label: Text


class Info(BaseModel):
    version: str
    model: str
    indexed_videos: int | None = Field(description='Null if the server has no index.')
    most_upload_bytes: int
    classes: list[str] = Field(description='Those that the model was fitted on, if any.')
    folders: list[str] = Field(description="The archive's, to narrow a search by.")
    takes_marks: bool
    has_cameras: bool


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
    warnings: list[str]


class Analysis(Ranking):
    timeline: Timeline
    heat_map: str | None = Field(
        description='A PNG as a data URL, if the model can explain itself.'
    )
    heat_label: str | None = Field(description='The label that it is of.')


class Copy(BaseModel):
    url: str


class JobInfo(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    state: State
    progress: float
    result: Analysis | Copy | None
    error: str | None


class Moment(BaseModel):
    """A stretch of a video, which can be played and marked."""

    video_id: str
    content: str = Field(description=_CONTENT)
    name: str = Field(description="The video's path below the folder that holds them all.")
    start: Seconds
    end: Seconds
    duration: float | None = Field(description="The whole video's.")
    video_url: str
    plays_as_is: bool = Field(description=_AS_IS)
    thumbnail_url: str
    clip_url: str = Field(description='The moment as H.264, cut to its first ten minutes.')


class Hit(Moment):
    score: float
    peak: Seconds
    box: Box | None
    is_match: bool = Field(description="Whether it is more than the closest of what doesn't match.")
    mark: Literal['right'] | None


class Hits(BaseModel):
    hits: list[Hit]
    unsure: list[Hit] = Field(description='Once the words have marks, those to mark next.')
    left_out: int = Field(description='Hits whose videos have changed or gone since indexing.')
    warnings: list[str]


class Mark(BaseModel):
    id: int
    label: str
    content: str = Field(description=_CONTENT)
    name: str
    start: Seconds
    end: Seconds
    is_right: bool


class SavedModel(BaseModel):
    file: str = Field(description="Its path on the server, from beside the marks' folder.")


class CameraState(BaseModel):
    name: str
    state: str = Field(
        default='connecting', description='Or live, frozen, lost, failed or finished.'
    )
    cause: str | None = None
    dropped: int = Field(default=0, description='The frames that the model had no time for.')
    picture_url: str
    has_picture: bool = False


class CameraEvent(BaseModel):
    id: int
    source: str
    label: str
    score: float
    clock: str
    seconds: Seconds | None = Field(default=None, description='Null while it goes on.')
    moment: Moment | None = Field(default=None, description='Its clip, once it has ended.')


class Cameras(BaseModel):
    cameras: list[CameraState]
    events: list[CameraEvent]
