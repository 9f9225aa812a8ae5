//! Reads an answer's body, capped both as received and as decompressed.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::{Response, header::CONTENT_ENCODING};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use ruzstd::decoding::StreamingDecoder;

use crate::Error;

const MAX_ENCODINGS: usize = 4;

pub async fn read(response: Response<Incoming>, limit: usize) -> Result<Response<Bytes>, Error> {
    let (mut head, body) = response.into_parts();
    let mut bytes = collect(body, limit).await?;
    if !bytes.is_empty() && head.headers.contains_key(CONTENT_ENCODING) {
        let encodings: Vec<String> = (head.headers.get_all(CONTENT_ENCODING).iter())
            .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
            .map(|name| String::from_utf8_lossy(name.trim_ascii()).to_lowercase())
            .collect();
        head.headers.remove(CONTENT_ENCODING);
        let packed = bytes.clone();
        let decoding = tokio::task::spawn_blocking(move || decompress(packed, &encodings, limit));
        match decoding
            .await
            .map_err(|_| Error::Encoding("the decoder failed".into()))?
        {
            // Gateways label their own error pages wrongly, and the status is what matters then.
            Err(Error::Encoding(_)) if head.status.as_u16() >= 400 => {}
            decoded => bytes = decoded?,
        }
    }
    Ok(Response::from_parts(head, bytes))
}

async fn collect(mut body: Incoming, limit: usize) -> Result<Bytes, Error> {
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(Error::TooLarge(limit));
    }
    let mut collected = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame?.into_data() else {
            continue;
        };
        if collected.len() + data.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        if collected.is_empty() {
            if body.is_end_stream() {
                return Ok(data);
            }
            collected.reserve_exact(announced);
        }
        collected.extend_from_slice(&data);
    }
    Ok(collected.into())
}

/// `encodings` are in the order in which they were applied.
fn decompress(mut bytes: Bytes, encodings: &[String], limit: usize) -> Result<Bytes, Error> {
    if encodings.len() > MAX_ENCODINGS {
        let cause = format!("it names more than {MAX_ENCODINGS} encodings");
        return Err(Error::Encoding(cause));
    }
    for encoding in encodings.iter().rev() {
        let mut output = Vec::new();
        // One byte past the limit tells an answer that is too large from one that just fits.
        let mut drain = |decoder: &mut dyn Read| {
            let room = (limit + 1).saturating_sub(output.len());
            let read = decoder.take(room as u64).read_to_end(&mut output);
            read.map(|read| read < room)
        };
        let mut input = &bytes[..];
        match encoding.as_str() {
            "gzip" | "x-gzip" => drain(&mut MultiGzDecoder::new(input)),
            // Some servers leave out the zlib wrapper that the standard asks for.
            "deflate" if has_zlib_header(input) => drain(&mut ZlibDecoder::new(input)),
            "deflate" => drain(&mut DeflateDecoder::new(input)),
            "br" => drain(&mut brotli_decompressor::Decompressor::new(input, 1 << 14)),
            // The decoder stops after one frame. `drain` says whether there is room for more.
            "zstd" => loop {
                let frame = StreamingDecoder::new(&mut input).map_err(io::Error::other);
                match frame.and_then(|mut frame| drain(&mut frame)) {
                    Ok(true) if !input.is_empty() => {}
                    last => break last,
                }
            },
            // `identity`, or a mistake such as `utf-8`: browsers read these as they are.
            _ => continue,
        }
        .map_err(|error| Error::Encoding(error.to_string()))?;
        if output.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        bytes = output.into();
    }
    Ok(bytes)
}

fn has_zlib_header(bytes: &[u8]) -> bool {
    matches!(*bytes, [method, flags, ..]
        if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}
