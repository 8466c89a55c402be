"""Times `sluice sync` of a folder beside a serial loop over iscc-tika, and the extract function's cold start.

Usage: python -m benchmarks.files [FOLDER]   (real documents; the default is ../shared/corpus)
"""

import json
import sys
from pathlib import Path
from statistics import median

from benchmarks.harness import ROOT, SLUICE, bench_cluster, empty, timed

COPIES = 12
SERIAL = """if True:
    import contextlib, pathlib, sys, iscc_tika
    extractor = iscc_tika.Extractor().set_extract_string_max_length(2_000_000)
    for path in pathlib.Path(sys.argv[1]).iterdir():
        with contextlib.suppress(Exception):
            extractor.extract_file_to_string(str(path))
"""
COLD_START = """if True:
    import pathlib, sys
    import functions.extract.handler, sluice.pipeline.extract
    from sluice.extract.files import Limits, extract_file
    assert extract_file(pathlib.Path(sys.argv[1]).read_bytes(), "", Limits()).content
"""


def copy_documents(corpus, folder):
    """Each copy ends in other white space, so that the cache spares none of them."""
    for path in corpus.rglob("*"):
        if path.suffix.lower() in (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".odt", ".rtf", ".epub"):
            for copy in range(COPIES):
                (folder / f"{copy}-{path.name}").write_bytes(path.read_bytes() + b"\n" * copy)


def main():
    corpus = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT.parent / "shared/corpus"
    if not corpus.is_dir():
        return print(f"skipped: there is no folder of documents at {corpus}")
    with bench_cluster() as cluster:
        (folder := Path("documents")).mkdir()
        copy_documents(corpus, folder)
        source = {"type": "files", "scan": {"path": str(folder)}, "access": "everyone"}
        Path("indexer.yaml").write_text(json.dumps({"extract": {"ocr": False}, "index": {"docs": source}}))
        pdf = min(folder.glob("0-*.pdf"), key=lambda path: ("protect" in path.name.lower(), path.name))
        rounds = []
        for number in range(4):  # The first warms the JVM.
            empty(cluster)
            syncs = [timed(SLUICE, "sync", "--json", SLUICE_HOME=f"home{number}") for _ in range(2)]
            cold = timed(sys.executable, "-c", COLD_START, pdf, PYTHONPATH=str(ROOT))
            rounds.append([timing.seconds for timing in (timed(sys.executable, "-c", SERIAL, folder), *syncs, cold)])
    serial, first, second, cold = map(median, zip(*rounds[1:], strict=True))
    extracted = [json.loads(sync.output)["sources"]["docs"]["work"].get("extracted", 0) for sync in syncs]
    print(f"serial loop {serial:.1f} s; sync {first:.1f} s ({serial / first:.2f}x), {extracted[0]} files extracted")
    return print(f"second sync {second:.1f} s, {extracted[1]} extracted; cold start to first text {cold:.2f} s")


if __name__ == "__main__":
    main()
