"""Writes the dashboards. Usage: python3 config/grafana/build.py [FOLDER]"""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard
from panels import Colours, Queries, bars, board, figure, graph, heat, lanes, name

CELL = 'instance="$cell"'
CHOSEN = f'{CELL}, flow=~"$flow", task=~"$task"'
STEP = "{{flow}}.{{task}}.{{step}}"
BY_STEP = "by (flow, task, step)"
NOW, ALL = "[$__rate_interval]", "[$__range]"
ANY_IS_BAD: Colours = {"green": None, "red": 0.5}
# States in which the cell is meant to be producing and is not, for a cause of its own.
DOWN = "holding|held|unholding|aborting|aborted|clearing"


def total(metric: str, window: str = ALL, by: str = "", where: str = CELL) -> str:
    return f"sum {by}(increase(uniflow_{metric}{{{where}}}{window}))"


def rate(metric: str, by: str = "", where: str = CELL) -> str:
    return f"sum {by}(rate(uniflow_{metric}{{{where}}}{NOW}))"


def mean(histogram: str, window: str = ALL, by: str = "", where: str = CELL) -> str:
    """Exact, unlike a percentile, which is only as fine as the buckets."""
    sums, counts = (total(f"{histogram}_{part}", window, by, where) for part in ("sum", "count"))
    return f"({sums} / ({counts} > 0))"


def percentile(share: float, histogram: str, labels: str = "", where: str = CELL) -> str:
    buckets = rate(f"{histogram}_bucket", f"by ({labels}le)", where)
    return f"histogram_quantile({share}, {buckets}) >= 0"


def spread(histogram: str, where: str = CELL) -> Queries:
    return {f"{n}th percentile": percentile(n / 100, histogram, "", where) for n in (50, 95, 99)}


def seconds_in(states: str) -> str:
    return total("state_seconds_total", where=f'{CELL}, state=~"{states}"')


def share_of_station(occupation: str) -> str:
    part, whole = (
        total("station_seconds_total", by="by (station)", where=where)
        for where in (f'{CELL}, occupation="{occupation}"', CELL)
    )
    return f"{part} / ({whole} > 0)"


def overview() -> Dashboard:
    good = total("parts_total", where=f'{CELL}, result="good"')
    low_is_bad: Colours = {"red": None, "orange": 0.8, "green": 0.95}
    standing = f'sum(uniflow_alarms{{{CELL}, severity="alarm"}})'
    availability = f"{seconds_in('execute')} / ({seconds_in(f'execute|{DOWN}')} > 0)"
    visited = f"max_over_time(uniflow_state{{{CELL}}}{ALL} @ end()) == 1"
    outcomes = total("runs_total", NOW, "by (outcome)", CHOSEN)
    return board(
        "overview",
        "cell overview",
        name("State", {"{{state}}": f"uniflow_state{{{CELL}}} == 1"}),
        figure("Alarms standing", standing, "none", ANY_IS_BAD),
        figure("Good parts", f"round({good})", "none"),
        figure("Quality", f"{good} / ({total('parts_total')} > 0)", "percentunit", low_is_bad),
        figure("Availability", availability, "percentunit", low_is_bad).description(
            "Time in Execute, as a share of the time in Execute, held or aborted. "
            "A cell that is stopped, idle or suspended by its line counts as not wanted."
        ),
        figure("Mean cycle time", mean("cycle_duration_seconds"), "s"),
        lanes(
            "States",
            {"{{state}}": f"uniflow_state{{{CELL}}} and {visited}"},
            {"transparent": None, "blue": 0.5},
        ),
        lanes(
            "Alarms and warnings",
            {
                "any {{severity}}": f"uniflow_alarms{{{CELL}}}",
                "{{source}}: {{code}}": f"uniflow_alarm_standing{{{CELL}}}",
            },
            {"transparent": None, "red": 0.5},
        ),
        graph(
            "Parts an hour", {"{{result}}": f"3600 * {rate('parts_total', 'by (result)')}"}, "none"
        ).interval("1m"),
        graph("Cycle time", {"mean": mean("cycle_duration_seconds", NOW)}, "s"),
        graph("Runs that ended", {"{{outcome}}": outcomes}, "none"),
        graph(
            "Time in the present step",
            {"{{flow}}": f'uniflow_flow_step_age_seconds{{{CELL}, flow=~"$flow"}}'},
            "s",
        ),
        *(
            bars(
                f"Stations {occupation}",
                {"{{station}}": f"sort_desc({share_of_station(occupation)})"},
                "percentunit",
            ).span(6)
            for occupation in ("working", "starved", "blocked", "held")
        ),
        bars(
            "Time in each state",
            {"{{state}}": f"sort_desc({total('state_seconds_total', by='by (state)')} > 0)"},
            "s",
        ),
        bars(
            "Alarms raised, by source",
            {"{{source}}": f"topk(12, round({total('alarms_raised_total', by='by (source)')}))"},
            "none",
            ANY_IS_BAD,
        ),
    )


def steps() -> Dashboard:
    step = "step_duration_seconds"
    time_spent = total(f"{step}_sum", ALL, BY_STEP, CHOSEN)
    cycles = total("cycle_duration_seconds_count")
    now, then = (mean(step, ALL + back, BY_STEP, CHOSEN) for back in ("", " offset 1w"))
    longest = f"topk(10, {total(f'{step}_sum', ALL + ' @ end()', BY_STEP, CHOSEN)})"
    timeouts = total("step_timeouts_total", ALL, BY_STEP, CHOSEN)
    tasks = mean("task_duration_seconds", ALL, "by (flow, task)", CHOSEN)
    return board(
        "steps",
        "step timing",
        bars(
            "Where the cycle goes",
            {STEP: f"topk(15, {time_spent} / scalar({cycles} > 0) > 0)"},
            "s",
        ).description(
            "Seconds in each step for each cycle. A step that runs a task includes that task's "
            "steps, so choose one flow and task to get parts that add up."
        ),
        bars(
            "Drift against last week",
            {STEP: f"topk(15, ({now} > 0.05) / ({then} > 0) - 1)"},
            "percentunit",
            {"green": None, "orange": 0.03, "red": 0.1},
        )
        .no_value("Needs a week of history")
        .description("How much longer steps of over 50 ms take than at this time a week ago."),
        graph(
            "Mean time of the longest steps",
            {STEP: f"{mean(step, NOW, BY_STEP, CHOSEN)} and {longest}"},
            "s",
        ),
        graph(
            "95th percentile of the longest steps",
            {STEP: f"{percentile(0.95, step, 'flow, task, step, ', CHOSEN)} and {longest}"},
            "s",
        ),
        heat("All chosen steps", total(f"{step}_bucket", NOW, "by (le)", CHOSEN)),
        graph("Percentiles of all chosen steps", spread(step, CHOSEN), "s"),
        bars("Mean time of tasks", {"{{flow}}.{{task}}": f"topk(15, {tasks})"}, "s"),
        bars("Timeouts", {STEP: f"topk(10, round({timeouts}))"}, "none", ANY_IS_BAD),
    )


def health() -> Dashboard:
    trip = "bus_request_duration_seconds"
    late = f'{CELL}, event=~"slow_round|panicked|cleanup_failed"'
    flows = f'{CELL}, flow=~"$flow"'
    return board(
        "health",
        "buses and pump",
        name("Version", {"{{version}}": f"uniflow_build_info{{{CELL}}}"}),
        figure("Running for", f"time() - uniflow_process_start_time_seconds{{{CELL}}}", "s"),
        figure("Pump stalled", f"1 - uniflow_pump_up{{{CELL}}}", "none", ANY_IS_BAD),
        figure("Devices down", f"sum(1 - uniflow_device_up{{{CELL}}})", "none", ANY_IS_BAD),
        figure("Failed requests", f"round({total('bus_errors_total')})", "none", ANY_IS_BAD),
        figure("Mean round trip", mean(trip), "s"),
        lanes(
            "Devices", {"{{device}}": f"uniflow_device_up{{{CELL}}}"}, {"red": None, "green": 0.5}
        ),
        graph("Bus load", {"{{bus}}": rate("bus_busy_seconds_total", "by (bus)")}, "percentunit"),
        graph("Mean round trip by device", {"{{device}}": mean(trip, NOW, "by (device)")}, "s", 8),
        graph("99th percentile by bus", {"{{bus}}": percentile(0.99, trip, "bus, ")}, "s", 8),
        heat("Round trips", total(f"{trip}_bucket", NOW, "by (le)"), 8),
        graph(
            "Time that a device stood done",
            {"{{device}}": mean("device_done_seconds", NOW, "by (device)")},
            "s",
            24,
        ).description(
            "The mean time from the end of a motion to the device's next task. "
            "It includes waiting for other devices. The device with the least sets the pace."
        ),
        graph("Errors by kind", {"{{kind}}": rate("bus_errors_total", "by (kind)")}, "ops"),
        graph("Errors by device", {"{{device}}": rate("bus_errors_total", "by (device)")}, "ops"),
        graph("Round time", spread("round_duration_seconds"), "s", 8),
        graph("Wake latency", spread("wake_latency_seconds"), "s", 8),
        graph(
            "Slow steps and other trouble",
            {
                "slow step": total("slow_steps_total", NOW, where=flows),
                "{{event}}": total("pump_events_total", NOW, "by (event)", late),
            },
            "none",
            8,
        ),
        graph(
            "Queues",
            {
                "waiting": f"uniflow_queue_depth{{{CELL}}}",
                "{{queue}} that did not fit": total("queue_overflows_total", NOW, "by (queue)"),
            },
            "none",
            6,
        ),
        graph("Jobs", {"{{outcome}}": rate("jobs_total", "by (outcome)")}, "ops", 6),
        graph(
            "CPU",
            {
                "process": rate("process_cpu_seconds_total"),
                "pump": rate("round_duration_seconds_sum"),
            },
            "percentunit",
            6,
        ),
        graph(
            "Memory", {"resident": f"uniflow_process_resident_memory_bytes{{{CELL}}}"}, "bytes", 6
        ),
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "dashboards"
    for make in (overview, steps, health):
        text = JSONEncoder(sort_keys=True, indent=1).encode(make())
        (folder / f"{make.__name__}.json").write_text(text + "\n")
