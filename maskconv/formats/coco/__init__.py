"""COCO instances files."""

from maskconv.formats.coco import listing, reader, results, review, rewriter, writer
from maskconv.formats.format import Format, Holds
from maskconv.formats.writer import Writer

FORMAT = Format(
    title="COCO file",
    holds=Holds(one_file=True, crowds=True, for_detectors=True, class_table=True),
    suffixes=(".json",),
    claim=listing.claim,
    recognize=listing.recognize,
    is_results=listing.is_results,
    open=listing.open_dataset,
    palette=listing.palette,
    inspect=review.inspect,
    fingerprint=listing.fingerprint,
    read=reader.read,
    fit_to_truth=results.fitted,
    review=review.review,
    writer=Writer(
        purpose="objects",
        options=writer.Options,
        prepare=writer.prepare,
        documents=writer.document_names,
        write=writer.write,
        finish=writer.finish,
        category_ids=writer.category_ids,
        needs_unlabeled=False,
        writes_json=True,
    ),
    rewriter=Writer(
        purpose="rewrite",
        options=rewriter.Options,
        prepare=writer.prepare,
        inspect=rewriter.inspect,
        documents=rewriter.document_names,
        write=rewriter.count_only,
        finish=rewriter.finish,
        category_ids=writer.category_ids,
        needs_unlabeled=False,
    ),
    overlap="smallest",  # COCO has no drawing order.
)
