//! Two blocking HTTP calls, chained as jobs, while another flow keeps running.
//!
//! `http_chain PAGE_URL SUMMARISER_URL` fetches the page and posts its text to the summariser,
//! with `SUMMARISER_KEY`, if that is set, as a bearer token. Without URLs it serves both itself.

use std::error::Error;
use uniflow::Silent;
use uniflow::prelude::*;

const PAGE: &str = "Rain until noon. The wind turns west, and the evening is dry.";
const PATIENCE: Duration = Duration::from_secs(30);

struct Client {
    http: ureq::Agent,
    summary: String,
}

struct Summarise {
    page_url: String,
    summariser_url: String,
    key: Option<String>,
}

impl Task for Summarise {
    type Flow = Client;

    fn entry(&mut self, cx: &mut Cx<Client>) -> Step<Self> {
        let request = cx.flow.http.get(&self.page_url);
        let fetch = cx.job("fetch", |_| {
            Ok(request.call()?.body_mut().read_to_string()?)
        });
        fetch.within(PATIENCE).then(Self::post)
    }
}

impl Summarise {
    fn post(&mut self, cx: &mut Cx<Client>, page: String) -> Step<Self> {
        println!("fetched {} bytes", page.len());
        let mut request = cx.flow.http.post(&self.summariser_url);
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let post = cx.job("summarise", |_| {
            Ok(request.send(page)?.body_mut().read_to_string()?)
        });
        post.within(PATIENCE).then(Self::keep)
    }

    fn keep(&mut self, cx: &mut Cx<Client>, summary: String) -> Step<Self> {
        cx.flow.summary = summary;
        done()
    }
}

struct Beat;

impl Task for Beat {
    type Flow = u32;

    fn entry(&mut self, cx: &mut Cx<u32>) -> Step<Self> {
        *cx.flow += 1;
        sleep(Duration::from_millis(20), Self::entry)
    }
}

/// Serves a page, and a slow summariser that keeps the first sentence, on loopback.
fn serve() -> Result<Summarise, Box<dyn Error + Send + Sync>> {
    let server = tiny_http::Server::http("127.0.0.1:0")?;
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || -> std::io::Result<()> {
        for mut request in server.incoming_requests() {
            std::thread::sleep(Duration::from_millis(200));
            let posted = std::io::read_to_string(request.as_reader())?;
            let answer = posted.split_inclusive('.').next().unwrap_or(PAGE);
            request.respond(tiny_http::Response::from_string(answer))?;
        }
        Ok(())
    });
    Ok(Summarise {
        page_url: format!("{url}/page"),
        summariser_url: format!("{url}/summarise"),
        key: None,
    })
}

fn run() -> Result<(), Box<dyn Error + Send + Sync>> {
    let urls: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--headless")
        .collect();
    let http = ureq::Agent::config_builder().timeout_global(Some(PATIENCE));
    let (task, http) = match (&urls[..], std::env::var("SUMMARISER_KEY").ok()) {
        ([], _) => (serve()?, http.proxy(None)),
        ([_, summariser], Some(_)) if !summariser.starts_with("https://") => {
            return Err("SUMMARISER_KEY is sent over HTTPS only".into());
        }
        ([page, summariser], key) => (
            Summarise {
                page_url: page.clone(),
                summariser_url: summariser.clone(),
                key,
            },
            http,
        ),
        _ => return Err("usage: http_chain [PAGE_URL SUMMARISER_URL]".into()),
    };

    let mut pump = Pump::new();
    pump.observe(Silent);
    let heart = pump.add("heart", 0);
    let client = pump.add(
        "client",
        Client {
            http: http.build().into(),
            summary: String::new(),
        },
    );
    pump.start(&heart, Beat)?;
    let run = pump.start(&client, task)?;
    if let Outcome::Failed(failure) = pump.finish(&run) {
        return Err(failure.into());
    }

    println!("summary: {}", client.borrow().summary);
    println!("the other flow beat {} times meanwhile", heart.borrow());
    if urls.is_empty() {
        assert_eq!(client.borrow().summary, "Rain until noon.");
        assert!(*heart.borrow() > 2, "the calls did not block the pump");
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
