"""A participants table, matched with the recordings of a study."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mcflow.errors import InputError
from mcflow.graphs.study import Study, Subject, entities, joined
from mcflow.readers.records import column, column_named, read_records
from mcflow.readers.table import File, naming

log = logging.getLogger(__name__)

_IDS = "participant_id", "participant", "subject_id", "subject", "sub_id", "subid", "sub", "id"
_SPELT = {"session": "ses", "session_id": "ses"}


class Sample(NamedTuple):
    """The first three arguments of `infer_group`."""

    recordings: Study
    groups: pd.Series | None
    covariates: pd.DataFrame


def described(
    study: Study, path: File | None, compare: str | None, covariates: Sequence[str], paired: bool
) -> Sample:
    """Files of one participant and condition are runs. Pairs come in the same order."""
    if path is None:
        table = _from_names(study.subjects)
    else:
        table = read_records(path, study.reading.get("encoding"))
    with naming(path or "with no --participants"):
        identity = column_named(table, *_IDS) or table.columns[0]
        entity = compare and _SPELT.get(compare.lower(), compare.lower())
        in_names = [entities(subject.name).get(entity or "") for subject in study.subjects]
        is_in_names = compare and not column_named(table, compare) and all(in_names)
        conditions = table[column(table, compare).name] if compare and not is_in_names else None
        is_stack = all(subject.runs[0].place is not None for subject in study.subjects)
        if is_stack and len(table) != len(study.subjects):
            raise InputError(f"it has {len(table)} rows for a stack of {len(study.subjects)}")
        lines = (
            table.index
            if is_stack
            else [_line(s, table[identity], conditions) for s in study.subjects]
        )
        rows = table.loc[lines]
        groups = (
            None
            if not compare
            else pd.Series(in_names, rows.index, name=compare)
            if is_in_names
            else column(rows, compare)
        )
        known = pd.DataFrame({name: column(rows, name) for name in covariates}, rows.index)
        used = known if groups is None else pd.concat([groups, known], axis=1)
        for row, place in np.argwhere(used.isna())[:1]:
            raise InputError(
                f"line {used.index[row]} has no '{used.columns[place]}'; fill it in, or leave that"
                " recording out"
            )
        if absent := len(set(table[identity]) - set(rows[identity])):
            log.info("%s: %d participant(s) have no recording", path, absent)
        who = rows[identity].tolist()
        keys = pd.Index(
            who if groups is None else [f"{a}, {b}" for a, b in zip(who, groups, strict=True)]
        )
        subjects, is_first = joined(study.subjects, keys), ~keys.duplicated()
        people = pd.Series(who)[is_first].reset_index(drop=True)
        if paired and (alone := people[~people.duplicated(keep=False)]).size:
            raise InputError(f"'{alone.iloc[0]}' has a recording in only one condition")
        if not paired and people.duplicated().any():
            raise InputError(
                f"'{people[people.duplicated()].iloc[0]}' is in both groups; add --paired"
            )
    order = people.sort_values(kind="stable").index if paired else people.index
    return Sample(
        replace(study, subjects=[subjects[place] for place in order]),
        None if groups is None else groups[is_first].iloc[order],
        known[is_first].iloc[order],
    )


def _from_names(subjects: Sequence[Subject]) -> pd.DataFrame:
    names = [entities(s.name).get("sub") if s.runs[0].place is None else None for s in subjects]
    ids = [f"sub-{name}" if name else s.name for name, s in zip(names, subjects, strict=True)]
    return pd.DataFrame({_IDS[0]: list(dict.fromkeys(ids))})


def _words(text: str) -> str:
    """Words and numbers between spaces, so that `sub-007` is in `Sub_7_rest` and not in 70."""
    parts = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return f" {' '.join(part.lstrip('0') or '0' for part in parts)} "


def _line(subject: Subject, ids: pd.Series, conditions: pd.Series | None) -> int:
    name, keys = _words(subject.name), ids.fillna("?").map(_words)
    if (own := entities(subject.name).get("sub")) is not None:
        is_match = keys.isin([_words(own), _words(f"sub {own}")])
    elif not (is_match := keys == name).any():
        is_match = keys.map(name.__contains__)
        longest = max(keys[is_match], key=len, default="")
        is_match &= (keys == longest) | ~keys.map(longest.__contains__)
    if conditions is not None and is_match.sum() > 1 and keys[is_match].nunique() == 1:
        is_match &= conditions.fillna("?").map(_words).map(name.__contains__)
    if is_match.sum() != 1:
        found = (
            "lines " + ", ".join(map(str, ids.index[is_match][:5])) if is_match.any() else "no line"
        )
        raise InputError(
            f"the recording '{subject.name}' matches {found} of the column '{ids.name}'"
        )
    return ids.index[is_match][0]
