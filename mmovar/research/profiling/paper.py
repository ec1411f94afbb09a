"""Table 4 of SimVA's paper. These figures are its authors', and none was measured here."""

from typing import Any

_COLUMNS = ('method', 'million_parameters', 'gflops', 'views_per_second')
_ROWS = (
    ('ActionCLIP', 143.7, 567, 23),
    ('X-CLIP', 169.7, 288, 40),
    ('Vita-CLIP', 161.8, 307, 34),
    ('ViFi-CLIP', 124.3, 285, 43),
    ('TC-CLIP', 127.5, 304, 27),
    ('BDC-CLIP', 126.9, 316, 30),
    ('SimVA', 124.6, 315, 29),
)
TABLE_4: dict[str, Any] = dict(
    source="SimVA's paper, Table 4",
    device='A6000 Ada',
    rows=[dict(zip(_COLUMNS, row, strict=True)) for row in _ROWS],
)
