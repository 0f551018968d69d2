"""Run one search: open the library, plan the query, and execute the plan."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from semblant.common.cores import BLAS_SPIN_TIMEOUT_VARIABLE, limit_blas_to_one_thread
from semblant.datatypes.hits import Hits
from semblant.progress import OnProgress
from semblant.search.planner import QueryPlanner
from semblant.search.query import SearchQuery
from semblant.session.cache import SessionCache
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.vision.model_pair import ModelPair


def run_search(
    library_path: Path,
    query: SearchQuery,
    models: ModelPair,
    cache: SessionCache,
    progress: OnProgress,
) -> Hits:
    """Return the page of hits that `query` requests from the library at `library_path`.

    `cache` keeps intermediate results between searches. `progress` reports model preparation.
    """
    blas_thread_limit = (
        nullcontext() if BLAS_SPIN_TIMEOUT_VARIABLE in os.environ else limit_blas_to_one_thread()
    )
    with open_reader(library_path) as db, blas_thread_limit, ThreadPoolExecutor(1) as thread_pool:
        session = ReadSession(library_path, db, models, cache)
        planner = QueryPlanner(session, query, thread_pool, progress)
        # The planner is now encoding the text in `thread_pool`, so this import overlaps with that.
        from semblant.search.executor import execute_plan

        return execute_plan(session, planner.build_plan())
