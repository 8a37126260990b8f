//! Just enough of the Azure Storage REST API, on loopback only.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use ureq::http::{HeaderMap, Request};

const VERSION: &str = "2020-08-04";

pub struct Client {
    agent: ureq::Agent,
    root: String,
    /// A shared access signature for the whole account.
    token: String,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/checks/azurite.sh"))
}

/// Percent-encodes a value of the query string.
pub fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

impl Client {
    /// `port` names the variable that holds the port.
    pub fn new(port: &str) -> Self {
        let (port, account): (u16, _) =
            (setting(port).parse().unwrap(), setting("AZURITE_ACCOUNTS"));
        let (name, key) = account.split_once(':').unwrap();
        let (rights, services, types, end) = ("rwdlacup", "bq", "sco", "2999-01-01T00:00:00Z");
        let mut mac =
            Hmac::<Sha256>::new_from_slice(&BASE64_STANDARD.decode(key).unwrap()).unwrap();
        mac.update(
            format!("{name}\n{rights}\n{services}\n{types}\n\n{end}\n\n\n{VERSION}\n").as_bytes(),
        );
        let signature = encoded(&BASE64_STANDARD.encode(mac.finalize().into_bytes()));
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        Self {
            agent: config.timeout_global(Some(std::time::Duration::from_secs(30))).build().into(),
            root: format!("http://127.0.0.1:{port}/{name}"),
            token: format!(
                "sv={VERSION}&sp={rights}&ss={services}&srt={types}&se={end}&sig={signature}"
            ),
        }
    }

    pub fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let joint = if path.contains('?') { '&' } else { '?' };
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/{path}{joint}{}", self.root, self.token));
        let request = headers
            .iter()
            .fold(request.header("x-ms-version", VERSION), |request, &(name, value)| {
                request.header(name, value)
            });
        let response = match method {
            "PUT" | "POST" => self.agent.run(request.body(body).unwrap()),
            _ => self.agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Response {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_string().unwrap(),
        }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.headers.get(name)?.to_str().ok()?.into())
    }

    /// Any status but a success or one of `refusals` is a fault of the test.
    pub fn succeeded(&self, refusals: &[u16]) -> bool {
        assert!(
            self.status < 300 || refusals.contains(&self.status),
            "{}: {}",
            self.status,
            self.body
        );
        self.status < 300
    }
}
