//! Turns the frames and trailers of a gRPC answer into JSON and an HTTP status.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use percent_encoding::percent_decode;

use super::{
    Call,
    json::{self, Writer, standard_types},
    wire,
};
use crate::{BackendAnswer, Reading};

const UNKNOWN: usize = 2;
pub const UNIMPLEMENTED: usize = 12;
/// The number of `google.rpc.Status.details`.
const DETAILS: u32 = 3;

/// Each code's name, and the HTTP status that gRPC's own documentation gives it.
const CODES: [(&str, u16); 17] = [
    ("OK", 200),
    ("CANCELLED", 499),
    ("UNKNOWN", 500),
    ("INVALID_ARGUMENT", 400),
    ("DEADLINE_EXCEEDED", 504),
    ("NOT_FOUND", 404),
    ("ALREADY_EXISTS", 409),
    ("PERMISSION_DENIED", 403),
    ("RESOURCE_EXHAUSTED", 429),
    ("FAILED_PRECONDITION", 400),
    ("ABORTED", 409),
    ("OUT_OF_RANGE", 400),
    ("UNIMPLEMENTED", 501),
    ("INTERNAL", 500),
    ("UNAVAILABLE", 503),
    ("DATA_LOSS", 500),
    ("UNAUTHENTICATED", 401),
];

pub struct Status {
    pub code: usize,
    pub message: String,
    details: Option<Vec<u8>>,
}

impl Status {
    pub fn of(trailers: &HeaderMap) -> Option<Self> {
        let text = |name| trailers.get(name).map(HeaderValue::as_bytes);
        let code = String::from_utf8_lossy(text("grpc-status")?).parse().ok();
        let details = text("grpc-status-details-bin").and_then(|padded| {
            let unpadded = padded.split(|byte| *byte == b'=').next()?;
            BASE64_STANDARD_NO_PAD.decode(unpadded).ok()
        });
        let message = percent_decode(text("grpc-message").unwrap_or_default());
        Some(Self {
            code: code.filter(|code| *code < CODES.len()).unwrap_or(UNKNOWN),
            message: message.decode_utf8_lossy().into(),
            details,
        })
    }

    pub fn name(&self) -> &'static str {
        CODES[self.code].0
    }
}

/// The name of the status in an answer's trailers, and the HTTP status that it stands for.
pub fn status(trailers: &HeaderMap) -> Option<(&'static str, u16)> {
    Status::of(trailers).map(|status| CODES[status.code])
}

impl Call {
    pub fn answer(&self, mut response: Response<Bytes>, reading: Reading) -> BackendAnswer {
        let status = Status::of(response.headers());
        if status.is_none() && reading.stopped_by.is_none() {
            let http = response.status().as_u16();
            return BackendAnswer::failed(response, format!("HTTP {http}, but no gRPC status"));
        }
        let refusal = status.filter(|status| status.code != 0);
        let mut writer = Writer::new(3 * response.body().len() + 64, reading.max_bytes);
        let written = self.write(&mut writer, response.body(), refusal.as_ref(), reading);
        let (http, failure) = match (written, refusal) {
            (Ok(()), None) => (200, None),
            (Ok(()), Some(status)) => (
                CODES[status.code].1,
                Some(format!("gRPC {}", status.name())),
            ),
            (Err(cause), _) => {
                writer.out.clear();
                let line = "Bad Gateway: the backend ran the call, but its answer cannot be read";
                (502, Some(format!("{line}: {cause}")))
            }
        };
        *response.status_mut() = StatusCode::from_u16(http).expect("a status from the table");
        *response.body_mut() = writer.out.into();
        let media_type = HeaderValue::from_static("application/json");
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, media_type);
        headers.remove(header::CONTENT_LENGTH);
        BackendAnswer { response, failure }
    }

    fn write(
        &self,
        writer: &mut Writer,
        body: &[u8],
        refusal: Option<&Status>,
        reading: Reading,
    ) -> Result<(), json::Error> {
        if refusal.is_none() && !self.streams {
            return match wire::unframe(body)?[..] {
                [only] => writer.write(&self.output, only),
                ref all => Err(wire::Malformed(format!("it has {} messages", all.len())).into()),
            };
        }
        writer.out.push(b'{');
        if let Some(status) = refusal {
            self.write_status(writer, status);
        }
        if self.streams {
            let fit = self.write_messages(writer, body)?;
            let stopped_by = if fit {
                reading.stopped_by
            } else {
                Some("size")
            };
            let complete = stopped_by.is_none() && refusal.is_none();
            writer
                .out
                .extend(format!(r#","complete":{complete},"#).bytes());
            if let Some(limit) = stopped_by {
                writer.out.extend(br#""stoppedBy":"#);
                writer.string(limit);
            }
        }
        writer.close(b'}');
        Ok(())
    }

    /// Says whether all of them fit.
    fn write_messages(&self, writer: &mut Writer, body: &[u8]) -> Result<bool, json::Error> {
        writer.out.extend(br#""messages":["#);
        let mut fit = true;
        for message in wire::unframe(body)? {
            match writer.write(&self.output, message) {
                Err(json::Error::TooLarge(_)) => {
                    fit = false;
                    break;
                }
                written => written?,
            }
            writer.out.push(b',');
        }
        writer.close(b']');
        Ok(fit)
    }

    fn write_status(&self, writer: &mut Writer, status: &Status) {
        let (code, name) = (status.code, status.name());
        (writer.out).extend(format!(r#""code":{code},"status":"{name}","message":"#).bytes());
        writer.string(&status.message);
        writer.out.push(b',');
        let details = status
            .details
            .as_deref()
            .map(|status| wire::field(status, DETAILS));
        let Some(Ok(details)) = details else {
            return;
        };
        // Through the description's own `Any`, details of its own types are read as well.
        let pools = [self.output.parent_pool(), standard_types()];
        let any = pools
            .iter()
            .find_map(|pool| pool.get_message_by_name("google.protobuf.Any"));
        let any = any.expect("a standard type");
        writer.out.extend(br#""details":["#);
        for detail in details {
            // A detail that cannot be read must not hide the status.
            if writer.write(&any, detail).is_ok() {
                writer.out.push(b',');
            }
        }
        writer.close(b']');
        writer.out.push(b',');
    }
}
