"""Why rows were dropped or repaired, in a reader's words. ``report.json`` has the keys."""

from collections.abc import Mapping

REASONS = {
    # Dropped by a filter
    "other_subreddit": "rows in subreddits that were not asked for",
    "outside_dates": "rows in threads that began outside the chosen dates",
    "thread_size": "rows in threads with too few or too many comments",
    "no_keyword": "rows in threads without a chosen keyword",
    "not_listed": "rows in threads that are not on the list of ids",
    "not_sampled": "rows in threads that the random sample did not draw",
    "beyond_max_threads": "rows in threads beyond the number asked for",
    # Dropped as they were read
    "more_stub": "links to “more comments” that were never downloaded",
    "duplicate": "rows that repeat another row",
    "cross_reference": "rows that repeat a claim under another parent",
    "placeholder": "rows that only stand in for a missing post",
    "not_a_message": "rows that nobody wrote, such as a forum's notices",
    "not_a_row": "rows without a text, a parent or a thread, such as totals",
    "unread_key": "rows under a JSON key that is not known to hold comments",
    "broken_line": "rows that could not be read",
    # Kept, with a gap
    "missing_post": "threads whose opening post is not in the input",
    "missing_parent": "comments that answer one which is not in the input",
    "unknown_parent": "comments of which the input does not say what they answer",
    "deleted_text": "texts that had been deleted or removed",
    "damaged_file": "damaged files, of which only a part could be read",
    # Kept, and mended
    "cycle": "comments that were cut loose from a circle of replies",
    "second_post": "further posts in a thread, taken as replies",
    "reused_thread_id": "threads renamed since another had the same id",
    "made_up_id": "rows without an id, which were given one",
    "placeholder_time": "times that stand for none, such as 0",
    "unreadable_created_utc": "times that could not be read",
    "unreadable_time_of_day": "times of day that could not be read",
    "unreadable_post_created_utc": "posts' times that could not be read",
    "unreadable_score": "scores that could not be read",
    "unreadable_post_score": "posts' scores that could not be read",
    "lone_surrogate": "texts with a broken character, which was replaced",
    "nul_character": "texts with a null character, which was replaced",
    "moved_span": "annotations moved to where their words stand",
    "discontinuous_span": "annotations with a gap, cut to their longest part",
    "unresolved_link": "annotated relations left out since one end is missing",
}
GAPS = ("missing_post", "missing_parent", "unknown_parent", "deleted_text", "damaged_file")


def in_words(counts: Mapping[str, int]) -> list[tuple[int, str]]:
    """Each count with its reason, the largest first."""
    worded = [(count, REASONS.get(key, key.replace("_", " "))) for key, count in counts.items()]
    return sorted((pair for pair in worded if pair[0]), reverse=True)
