from gpuspectral.cli import bar as module
from gpuspectral.results import Progress


def redraw(bar):
    bar.get_renderable()
    return bar.tasks[0].description, bar.tasks[0].percentage


def test_the_bar_creeps_through_a_silent_step_and_does_not_fall_back(monkeypatch):
    bar = module.Bar()
    bar.show(Progress("loading", 0))
    monkeypatch.setattr(module, "SILENT_SECONDS", -1)
    percentages = [round(redraw(bar)[1]) for _ in range(30)]
    assert percentages == sorted(set(percentages))

    monkeypatch.setattr(module, "SILENT_SECONDS", float("inf"))
    crept = redraw(bar)
    bar.show(Progress("loading", 0.1))
    assert redraw(bar) == crept
    bar.show(Progress("refining", 0))
    assert redraw(bar) == ("refining", 0)
