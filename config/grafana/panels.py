"""The kinds of panel and variable that the dashboards are made of."""

from typing import Any

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    heatmap,
    prometheus,
    stat,
    statetimeline,
    timeseries,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = model.DataSourceRef(type_val="prometheus", uid="${source}")

# Each query's legend, and its PromQL.
Queries = dict[str, str]
# Each colour, and the value from which it holds.
Colours = dict[str, float | None]


def board(name: str, title: str, *panels: Any) -> model.Dashboard:
    """A dashboard with the variables data source, cell, flow and task."""
    links = dashboard.DashboardLink("uniflow").type(model.DashboardLinkType.DASHBOARDS)
    built = (
        dashboard.Dashboard(f"uniflow: {title}")
        .uid(f"uniflow-{name}")
        .tags(["uniflow"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(links.tags(["uniflow"]).include_vars(True).keep_time(True))
        .with_variable(
            dashboard.DatasourceVariable("source").label("Data source").type("prometheus")
        )
        .with_variable(variable("cell", "uniflow_cell_info", "instance"))
    )
    everything = model.VariableOption(text="All", value="$__all")
    series = 'uniflow_step_timeouts_total{instance="$cell"%s}'
    for label, within in [("flow", ""), ("task", ', flow=~"$flow"')]:
        choice = variable(label, series % within, label).multi(True).current(everything)
        built.with_variable(choice.include_all(True).all_value(".*"))
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return built.build()


def variable(name: str, series: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def fill(panel: Any, title: str, queries: Queries, size: tuple[int, int], instant: bool) -> Any:
    for letter, (legend, expression) in zip("ABCDEFGH", queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).legend_format(legend)
        query.expr(" ".join(expression.split()))
        if isinstance(panel, heatmap.Panel):
            query.format(PromQueryFormat.HEATMAP)
        panel.with_target(query.instant() if instant else query.range())
    return panel.title(title).datasource(SOURCE).span(size[0]).height(size[1])


def coloured(panel: Any, colours: Colours | None) -> Any:
    steps = [
        model.Threshold(value=at, color=name) for name, at in (colours or {"blue": None}).items()
    ]
    scale = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)
    by_value = dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS)
    return panel.thresholds(scale).color_scheme(by_value)


def last_value() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def figure(title: str, query: str, unit: str, colours: Colours | None = None) -> Any:
    """One number."""
    panel = stat.Panel().unit(unit).reduce_options(last_value())
    panel.graph_mode(options.BigValueGraphMode.NONE)
    return coloured(fill(panel, title, {title: query}, (4, 4), True), colours)


def name(title: str, queries: Queries) -> Any:
    """The legend of the series that there is."""
    panel = stat.Panel().reduce_options(last_value()).text_mode(options.BigValueTextMode.NAME)
    panel.graph_mode(options.BigValueGraphMode.NONE)
    return coloured(fill(panel, title, queries, (4, 4), True), None)


def bars(title: str, queries: Queries, unit: str, colours: Colours | None = None) -> Any:
    """A ranking."""
    panel = bargauge.Panel().unit(unit).min(0).reduce_options(last_value())
    panel.orientation(options.VizOrientation.HORIZONTAL)
    panel.display_mode(options.BarGaugeDisplayMode.BASIC)
    return coloured(fill(panel, title, queries, (12, 12), True), colours)


def graph(title: str, queries: Queries, unit: str, width: int = 12) -> Any:
    """Values over time."""
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    panel = (
        timeseries.Panel().unit(unit).legend(legend.display_mode(options.LegendDisplayMode.LIST))
    )
    return fill(panel.axis_soft_min(0), title, queries, (width, 8), False)


def lanes(title: str, queries: Queries, colours: Colours, width: int = 12) -> Any:
    """A lane for each series, coloured by its value."""
    panel = statetimeline.Panel().show_value(options.VisibilityMode.NEVER).merge_values(True)
    panel.legend(common.VizLegendOptions().show_legend(False))
    return coloured(fill(panel, title, queries, (width, 8), False), colours)


def heat(title: str, buckets: str, width: int = 12) -> Any:
    """A histogram of seconds, over time."""
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Blues").steps(64)
    panel = heatmap.Panel().calculate(False).color(colours).y_axis(heatmap.YAxisConfig().unit("s"))
    panel.filter_values(heatmap.FilterValueRange().le(1e-9)).max_data_points(120).show_tooltip()
    return fill(panel, title, {"{{le}}": buckets}, (width, 8), False)
