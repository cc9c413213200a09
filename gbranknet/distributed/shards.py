"""Ranking data spread over a cluster's workers, with every query whole on one of them.

Workers read their own parts. The client sees their ids and labels, but never their features.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gbranknet.data.columns import as_text
from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import Hashes
from gbranknet.data.schema import OFF, Schema
from gbranknet.distributed.cluster import wait_for
from gbranknet.errors import DataError, NoRowsError, SettingError
from gbranknet.io.inputs import options_for_files
from gbranknet.io.load import expand, format_of, load, reverses
from gbranknet.training.checks import DataStats

Reader: TypeAlias = Callable[..., RankingData]


@dataclass(frozen=True)
class Shards:
    """For each worker's address, the futures of its parts, which share `schema`.

    `queries` are in the order in which one machine would meet them.
    """

    client: Any
    parts: dict[str, list[Any]]
    schema: Schema
    queries: Hashes

    def on_workers(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Each worker's `function(its parts, the schema, *arguments)`."""
        submit = partial(self.client.submit, function, pure=False)
        futures = [submit(p, self.schema, *arguments, workers=[w]) for w, p in self.parts.items()]
        return wait_for(self.client, futures, list(self.parts))

    def outline(
        self, rows_of: Callable[..., RankingData] | None = None, *arguments: Any
    ) -> RankingData:
        """All the rows on the client, without features, as each worker's `rows_of` gives them."""
        rows = RankingData.joined(self.on_workers(rows_of or joined_labels, *arguments))
        order = rows.queries.expand(pd.Index(self.queries).get_indexer(hashes_of(rows)))
        return rows.take(np.argsort(order, kind="stable"))

    def stats(self) -> DataStats:
        first, *others = self.on_workers(_stats)
        return replace(sum(others, first), schema=self.schema, source="")  # type: ignore[no-any-return]


def hashes_of(data: RankingData) -> Hashes:
    """One for each query; the same on every machine."""
    return pd.util.hash_array(as_text(data.queries.ids), categorize=False)  # type: ignore[no-any-return]


def pieces_of(client: Any, source: Any) -> list[Any]:
    """The files of `source`, or the partitions of a Dask DataFrame as futures."""
    if hasattr(source, "to_delayed"):
        return list(client.compute(source.to_delayed()))
    paths = expand([source])
    if "-" in paths:
        raise SettingError("workers cannot read standard input")
    return [os.path.abspath(path) for path in paths]


def read_parts(client: Any, source: Any, read: Reader) -> list[tuple[str, Any]]:
    """(worker, future) for each part, in order. A part without rows is None."""
    client.wait_for_workers(1, timeout=60)
    workers = cycle(sorted(client.nthreads()))
    return [
        (worker, client.submit(_read, read, piece, workers=[worker], pure=False))
        for piece, worker in zip(pieces_of(client, source), workers, strict=False)
    ]


def distribute(
    client: Any,
    source: Any,
    options: dict[str, Any],
    like: Schema | None = None,
    read: Reader = load,
) -> Shards:
    """Read `source` on the workers with `load`'s options, and bring split queries together."""
    # Labels are turned round only once their query is whole.
    lower_is_better = options.get("lower_is_better")
    options = options_for_files(options) | {"lower_is_better": False, "like": like}
    if like is None:
        source = source.persist() if hasattr(source, "persist") else source
        options |= _columns_of_first_part(client, source, options)
    parts = read_parts(client, source, partial(read, **options))
    del source
    outlines = client.gather(
        [client.submit(_outline, part, workers=[worker]) for worker, part in parts]
    )
    parts = [part for part, outline in zip(parts, outlines, strict=True) if outline]
    if not parts:
        raise NoRowsError("there are no rows in any part")
    schemas, hashes = zip(*filter(None, outlines), strict=True)
    schema = like or _merged(schemas)
    lower_is_better = reverses(lower_is_better, schema.layout, schemas[0].layout)
    schema = replace(schema, layout=replace(schemas[0].layout, lower_is_better=lower_is_better))

    if schema.layout.position not in (None, OFF):
        raise SettingError(
            f"a cluster cannot correct for the shown position in {schema.layout.position!r}; give "
            "`position='none'` to take the clicks as they are"
        )

    placed: dict[str, list[Any]] = defaultdict(list)
    workers = sorted({worker for worker, _ in parts})
    owners = _owners(hashes, [workers.index(worker) for worker, _ in parts])
    for (home, part), owner in zip(parts, owners, strict=True):
        for number in np.unique(owner):
            # Cut where it is, so that only the rows that move cross the network.
            cut = client.submit(_cut, part, owner == number, schema, workers=[home], pure=False)
            if workers[number] != home:
                cut = client.submit(_itself, cut, workers=[workers[number]], pure=False)
            placed[workers[number]].append(cut)
    return Shards(client, dict(placed), schema, pd.unique(np.concatenate(hashes)))


def joined_labels(parts: list[RankingData], schema: Schema) -> RankingData:
    """One worker's rows without their features, which stay in their parts."""
    rows = RankingData.joined([part.without_features() for part in parts])
    return rows.with_lowest_label_best() if schema.layout.lower_is_better else rows


def _stats(parts: list[RankingData], schema: Schema) -> DataStats:
    rows = joined_labels(parts, schema)
    labels = np.split(rows.y, np.cumsum([len(part) for part in parts])[:-1])
    return DataStats.of(rows, [replace(p, y=y) for p, y in zip(parts, labels, strict=True)])


def _columns_of_first_part(client: Any, source: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The first part with rows decides which columns are numbers, categories or have a role."""
    for piece in pieces_of(client, source):
        if isinstance(piece, str) and format_of(piece, options.get("file_format")) == "svmlight":
            break
        first = client.submit(_read, partial(load, **options), piece, pure=False)
        if outline := client.submit(_outline, first).result():
            schema = outline[0]
            roles = {"time": schema.layout.time, "position": schema.layout.position or OFF}
            return {"features": schema.names, "categorical": list(schema.categories), **roles}
    return {}


def _read(read: Reader, piece: Any) -> RankingData | None:
    try:
        data = read(piece)
    except NoRowsError:
        return None
    if data.qid_is_made_up:
        return data.with_query_prefix(f"{data.source}:")
    return data.with_query_prefix("")  # as text, since one part's ids may be numbers


def _outline(part: RankingData | None) -> tuple[Schema, Hashes] | None:
    return None if part is None else (part.schema, hashes_of(part))


def _merged(schemas: tuple[Schema, ...]) -> Schema:
    first = schemas[0]
    if len({(schema.names, tuple(schema.categories)) for schema in schemas}) > 1:
        raise DataError(
            "the parts differ in which columns hold numbers; set `features=` and `categorical=`"
        )
    if first.names is None:
        base = min(schema.index_base or 0 for schema in schemas)
        end = max((schema.index_base or 0) + schema.width for schema in schemas)
        return replace(first, width=end - base, index_base=base)
    words = {
        name: {w for schema in schemas for w in schema.categories[name]}
        for name in first.categories
    }
    return replace(first, categories={name: tuple(sorted(known)) for name, known in words.items()})


def _owners(hashes: tuple[Hashes, ...], homes: list[int]) -> list[NDArray[np.int64]]:
    """For each query of each part, the worker to hold it: one of those that have some of it."""
    sizes = list(map(len, hashes))
    query, home = np.concatenate(hashes), np.repeat(homes, sizes)
    order = np.argsort(query, kind="stable")
    distinct, start, count = np.unique(query[order], return_index=True, return_counts=True)
    owner = home[order[start + (distinct % count.astype(np.uint64)).astype(np.int64)]]
    return np.split(owner[np.searchsorted(distinct, query)], np.cumsum(sizes)[:-1])


def _cut(part: RankingData, queries: NDArray[np.bool_], schema: Schema) -> RankingData:
    part = part if queries.all() else part.take(part.queries.expand(queries))
    return part.conformed_to(schema).with_hashes()


def _itself(part: RankingData) -> RankingData:
    return part
