from flockcast.runtime.progress import track, watching


def test_a_watcher_sees_the_loops_in_its_context_only():
    seen = []

    def watcher(items, label, total):
        seen.append((label, total))
        return items

    with watching(watcher):
        assert list(track(range(3), "Inside", 3)) == [0, 1, 2]
    assert list(track(range(2), "Outside", 2)) == [0, 1]
    assert seen == [("Inside", 3)]
