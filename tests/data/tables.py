"""A clean table, and ways to write and read it."""

import csv
import io
import random

import numpy as np

from gsgp_export.data.read import read_inputs, read_training_data
from gsgp_export.data.reading import Reading

NAMES = ["load", "air temp", "finish", "wear"]


def clean_rows(count=24, seed=0):
    rng = random.Random(seed)
    return [
        [
            rng.randrange(100, 2_000_000) / 100,
            rng.randrange(-300, 400) / 10,
            ["matt", "glacé", "brushed steel"][row % 3],
            rng.randrange(1, 90_000) / 1000,
        ]
        for row in range(count)
    ]


def as_text(rows, separator=",", number=repr, **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options)
    writer.writerows([number(c) if isinstance(c, float) else c for c in row] for row in rows)
    return text.getvalue()


def train_on(text, reading=None, **roles):
    return read_training_data(text.encode(), Reading(**reading or {}), **roles)


def inputs_of(text, schema, **reading):
    return read_inputs(text.encode(), schema, Reading(**reading))


def table_of(**columns):
    return as_text([list(columns), *zip(*columns.values(), strict=True)])


def assert_same(data, expected):
    assert data.schema == expected.schema
    np.testing.assert_array_equal(data.X, expected.X)
    np.testing.assert_array_equal(data.y, expected.y)
