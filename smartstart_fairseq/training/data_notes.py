"""Messages on what a job's data leaves out, oversamples, or cannot encode."""

from collections.abc import Iterator

from .job import Job


def generate_data_notes(job: Job) -> Iterator[str]:
    settings, corpora, binarization = job.settings, job.corpora, job.prepare_data()
    for corpus in corpora.all_training + corpora.valid:
        if one_sided_count := corpus.statistics.one_sided:
            yield (
                f"{corpus}: leaving out {one_sided_count:,} line(s) that are blank on one side "
                f"only; the first is line {corpus.statistics.first_one_sided:,}"
            )
    yield from corpora.notes
    for group in binarization.compute_epoch_groups(settings.sampling_temperature):
        if group.epoch_pair_count > group.pair_count:
            yield (
                f"oversampling the {group.pair_count:,} {group.domain} pairs "
                f"({group.direction or 'of one corpus'}) "
                f"{group.epoch_pair_count / group.pair_count:.1f} times in each epoch"
            )
    for corpus, split in zip(corpora.all_training, binarization.all_training, strict=True):
        for count, reason in (
            (split.length_filtered_count, f"of more than {settings.max_length} subwords"),
            (split.ratio_filtered_count, f"with a length ratio above {settings.max_ratio}"),
        ):
            if count:
                yield f"{corpus}: leaving out {count:,} pair(s) {reason}"
        if job.parent and split.byte_characters:
            yield (
                f"{corpus}: {len(split.byte_characters):,} character(s) outside the vocabulary are "
                "spelled as bytes, which fine-tuning teaches"
            )
        elif job.parent:
            unknown_share = split.unknown_subword_count / split.subword_count
            yield (
                f"{corpus}: the vocabulary misses {unknown_share:.2%} of its subwords, "
                f"in {split.unknown_pair_count:,} of {split.pair_count:,} pairs"
            )
