//! What each request is answered with. Nothing here can change the cell.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;
use hyper::{Method, Request, StatusCode};
use serde_json::json;
use tokio::sync::Mutex;
use uniflow_control::{CellHandle, Plan};

use super::live::Snapshots;
use crate::Monitor;
use crate::recorder::{Window, timeline};

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The page: each file's path, type and text.
const FILES: [(&str, &str, &str); 7] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("../../page/index.html"),
    ),
    (
        "/page.css",
        "text/css; charset=utf-8",
        include_str!("../../page/page.css"),
    ),
    (
        "/icon.svg",
        "image/svg+xml",
        include_str!("../../page/icon.svg"),
    ),
    ("/page.js", SCRIPT, include_str!("../../page/page.js")),
    ("/dom.js", SCRIPT, include_str!("../../page/dom.js")),
    ("/state.js", SCRIPT, include_str!("../../page/state.js")),
    (
        "/timeline.js",
        SCRIPT,
        include_str!("../../page/timeline.js"),
    ),
];

pub(super) struct Site {
    monitor: Monitor,
    cell: CellHandle,
    /// Present if the server listens on loopback: the host that the user named for it.
    local_name: Option<String>,
    snapshots: Snapshots,
    tracer: Arc<Mutex<Monitor>>,
    /// Tells a page that was left open that the cell was started again, perhaps from another file.
    instance: String,
}

impl Site {
    pub(super) fn new(monitor: Monitor, cell: CellHandle, local_name: Option<String>) -> Self {
        let started = SystemTime::now().duration_since(UNIX_EPOCH);
        Site {
            snapshots: Snapshots::default(),
            tracer: Arc::new(monitor.clone().into()),
            instance: started.unwrap_or_default().as_nanos().to_string(),
            monitor,
            cell,
            local_name,
        }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        if !self.is_addressed_by(&request) {
            let why =
                "this server listens on loopback, and answers only to localhost or an IP address";
            return refuse(StatusCode::FORBIDDEN, why);
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut response = refuse(StatusCode::METHOD_NOT_ALLOWED, "this server is read-only");
            let allowed = HeaderValue::from_static("GET, HEAD");
            response.headers_mut().insert(header::ALLOW, allowed);
            return response;
        }
        let body = match request.uri().path() {
            "/metrics" => return self.metrics(),
            "/healthz" => (self.cell.health())
                .map(|()| (TEXT, "ok\n".into()))
                .map_err(|fault| fault.message),
            "/trace.json" => self.trace().await.map(|text| (JSON, text)),
            "/cell.json" => Ok((JSON, self.describe(&self.monitor.plan))),
            "/state.json" => self.state().await.map(|text| (JSON, text)),
            "/timeline.json" => {
                let timeline = self.timeline(request.uri().query()).await;
                timeline.map(|text| (JSON, text))
            }
            path => match FILES.iter().find(|file| file.0 == path) {
                Some((_, kind, text)) => Ok((*kind, (*text).into())),
                None => return refuse(StatusCode::NOT_FOUND, "try /, /metrics or /healthz"),
            },
        };
        match body {
            Ok((kind, text)) => respond(StatusCode::OK, kind, text),
            Err(why) => refuse(StatusCode::SERVICE_UNAVAILABLE, &why),
        }
    }

    /// A web page can point a name of its own at 127.0.0.1 and then read from it (DNS rebinding).
    /// Its requests carry that name, whereas an address cannot be pointed anywhere.
    fn is_addressed_by(&self, request: &Request<Incoming>) -> bool {
        let (Some(name), Some(host)) = (&self.local_name, request.headers().get(header::HOST))
        else {
            return true;
        };
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let host = authority.host();
            host.eq_ignore_ascii_case("localhost")
                || host.eq_ignore_ascii_case(name)
                || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        })
    }

    fn metrics(&self) -> Response {
        let pieces = self.monitor.metrics.scrape(Some(&self.cell));
        let frames = pieces.map(|piece| Ok(Frame::data(piece.into())));
        respond(
            StatusCode::OK,
            METRICS,
            StreamBody::new(stream::iter(frames)),
        )
    }

    /// What does not change while the cell runs.
    fn describe(&self, plan: &Plan) -> String {
        let numbers = plan.every_device().enumerate();
        let numbers: std::collections::HashMap<_, _> =
            numbers.map(|(number, flow)| (flow, number)).collect();
        let flows = plan.flows.iter().enumerate().map(|(index, flow)| {
            let bus = flow.device.map(|device| plan.wiring.devices[device].bus);
            let bus = bus.map(|bus| &plan.wiring.buses[bus].name);
            json!({ "name": flow.name, "driver": flow.driver, "device": numbers.get(&index), "bus": bus })
        });
        let signals = plan.signals.iter().map(|signal| {
            json!({
                "name": signal.name,
                "type": signal.ty,
                "flow": signal.flow,
                "description": signal.description,
            })
        });
        let cell = json!({
            "instance": self.instance,
            "name": plan.name,
            "description": plan.description,
            "stations": Vec::from_iter(plan.stations.iter().map(|it| plan.names(it.task).0)),
            "flows": flows.collect::<Vec<_>>(),
            "signals": signals.collect::<Vec<_>>(),
        });
        cell.to_string()
    }

    /// A long one takes a second, so it is made on another thread, and only one at a time.
    async fn trace(&self) -> Result<String, String> {
        let monitor = self.tracer.clone().lock_owned().await;
        let made = tokio::task::spawn_blocking(move || monitor.trace()).await;
        made.map_err(|error| error.to_string())
    }

    async fn state(&self) -> Result<String, String> {
        let mut state = json!(*self.snapshots.get(&self.cell).await?);
        let devices = 0..self.monitor.plan.devices.len();
        let errors = devices.map(|device| self.monitor.link_totals(device).errors);
        state["errors"] = errors.collect();
        state["instance"] = self.instance.as_str().into();
        Ok(state.to_string())
    }

    async fn timeline(&self, query: Option<&str>) -> Result<String, String> {
        let cycle = query.and_then(|query| query.strip_prefix("cycle=")?.parse().ok());
        let window = match query {
            Some("live") => Window::Live,
            _ => cycle.map_or(Window::LastCycle, Window::Cycle),
        };
        let now = self.snapshots.get(&self.cell).await?.time;
        Ok(timeline(&self.monitor.recorder, window, now).to_string())
    }
}

fn refuse(status: StatusCode, why: &str) -> Response {
    respond(status, TEXT, format!("{why}\n"))
}

fn respond(
    status: StatusCode,
    kind: &'static str,
    body: impl Body<Data = Bytes, Error = Infallible> + Send + 'static,
) -> Response {
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'self'"),
    ];
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
