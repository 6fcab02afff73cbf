from types import SimpleNamespace

from ncdbench import console


def test_a_log_gets_the_time_left_each_minute_without_the_setting_up(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with console.progress("Training", 100) as advance:
        clock.now += 500
        for _ in range(100):
            clock.now += 1
            advance(1)
    assert capsys.readouterr().err.splitlines() == ["Training: 2/100, 0:01:38 left", "Training: 63/100, 0:00:37 left"]
