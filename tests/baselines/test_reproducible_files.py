"""The same predictions give the same files, whatever their container, file format, row order or platform."""

import io
import sys
import zipfile
from datetime import date

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality.io.raw_batch import FileSource
from tests.baselines.helpers import Project


def make_frame(row_count=60):
    rng = np.random.default_rng(0)
    y = rng.normal(100, 20, row_count)
    return pd.DataFrame(
        {
            "y_true": y,
            "y_pred": y + rng.normal(size=row_count),
            "region": rng.choice(np.array(["north", "south", None]), row_count),
            "rooms": rng.choice([1, 2, np.nan], row_count),
            "area": rng.random(row_count).astype(np.float32),
            "is_new": rng.random(row_count) < 0.5,
            "day": [date(2026, 1, 1 + index % 28) for index in range(row_count)],
        }
    )


def iter_sources(frame, directory):
    yield from (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame, preserve_index=False))
    yield (frame.iloc[start : start + 7] for start in range(0, len(frame), 7))
    yield dd.from_pandas(frame.assign(day=pd.to_datetime(frame.day)), npartitions=4)
    frame.to_csv(directory / "rows.csv", index=False)
    frame.to_parquet(directory / "rows.parquet")
    pl.from_pandas(frame).write_ndjson(directory / "rows.jsonl")
    yield from (FileSource(f"rows.{suffix}", directory) for suffix in ("csv", "parquet", "jsonl"))


@pytest.mark.parametrize("keep_predictions", [True, False])
def test_digests_are_same_for_every_source(tmp_path_factory, keep_predictions):
    entries = []
    for source in iter_sources(make_frame(), tmp_path_factory.mktemp("input")):
        baseline = Project(tmp_path_factory.mktemp("project")).record_baseline(
            source, keep_predictions=keep_predictions
        )
        entries.append(
            (baseline.fingerprint, baseline.feature_digests, baseline.unordered_row_digest, baseline.predictions)
        )
    assert list(entries[0][1]) == ["region", "rooms", "area", "is_new", "day"]
    assert entries == entries[:1] * len(entries)


def test_files_are_same_for_any_row_order_byte_order_and_platform(tmp_path_factory, monkeypatch):
    def record_files(data):
        project = Project(tmp_path_factory.mktemp("project"))
        project.record_baseline(data, min_overlap="80%")
        return project.read_files()

    frame = make_frame().assign(row_id=range(60))
    expected = record_files(frame)
    assert record_files(frame.sample(frac=1, random_state=0)) == expected
    big_endian = {name: frame[name].to_numpy().astype(">f8") for name in ("y_true", "y_pred")}
    assert record_files({name: frame[name] for name in frame} | big_endian) == expected

    class WindowsZipInfo(zipfile.ZipInfo):
        def __init__(self, *arguments, **keywords):
            with monkeypatch.context() as patch:
                patch.setattr(sys, "platform", "win32")
                super().__init__(*arguments, **keywords)

    monkeypatch.setattr(zipfile, "ZipInfo", WindowsZipInfo)
    assert record_files(frame) == expected


def test_archive_has_no_timestamp_compression_or_native_layout(project):
    scores = np.asfortranarray([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1], [0.2, 0.5, 0.3]])
    baseline = project.record_baseline({"y_true": [2, 0, 1], "y_score": scores})
    with zipfile.ZipFile(io.BytesIO(project.read_files()[baseline.predictions.file_name])) as archive:
        assert {(member.date_time, member.compress_type) for member in archive.infolist()} == {
            ((1980, 1, 1, 0, 0, 0), zipfile.ZIP_STORED)
        }
        assert archive.read("pred.npy").endswith(b"\n\x02\x00\x01")
        assert archive.read("score.npy").endswith(scores.astype("<f8").tobytes("C"))
