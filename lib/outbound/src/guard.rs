//! Which addresses may be dialled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Cloud metadata and credential services outside the link-local ranges.
const METADATA: [IpAddr; 6] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)), // Alibaba
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),   // Azure
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),     // Oracle
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), // EC2
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)), // EKS pod identity
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)), // Google
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("link-local addresses are never dialled")]
    LinkLocal,
    #[error("cloud metadata addresses are never dialled")]
    Metadata,
    #[error("loopback addresses are dialled only with --allow-loopback")]
    Loopback,
}

pub fn check(address: IpAddr, allow_loopback: bool) -> Result<(), Refusal> {
    let address = innermost(address);
    let (link_local, this_host) = match address {
        // Dialling an unspecified address reaches this host.
        IpAddr::V4(v4) => (v4.is_link_local(), v4.is_loopback() || v4.octets()[0] == 0),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.is_loopback()),
    };
    if link_local {
        Err(Refusal::LinkLocal)
    } else if METADATA.contains(&address) {
        Err(Refusal::Metadata)
    } else if this_host && !allow_loopback {
        Err(Refusal::Loopback)
    } else {
        Ok(())
    }
}

/// The IPv4 address that an IPv6 address stands for: mapped, compatible, NAT64 or 6to4.
fn innermost(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else {
        return address;
    };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(address: &str, allow_loopback: bool) -> Result<(), Refusal> {
        check(address.parse().unwrap(), allow_loopback)
    }

    #[test]
    fn link_local_and_metadata_are_refused_in_every_spelling() {
        for address in [
            "169.254.169.254",
            "169.254.0.1",
            "fe80::1",
            "::ffff:169.254.169.254",
            "::169.254.169.254",
            "64:ff9b::a9fe:a9fe",
            "2002:a9fe:a9fe::1",
        ] {
            assert_eq!(verdict(address, true), Err(Refusal::LinkLocal), "{address}");
        }
        for address in ["100.100.100.200", "::ffff:168.63.129.16", "fd00:ec2::254"] {
            assert_eq!(verdict(address, true), Err(Refusal::Metadata), "{address}");
        }
    }

    #[test]
    fn this_host_is_refused_unless_allowed() {
        for address in [
            "127.0.0.1",
            "127.9.9.9",
            "0.0.0.0",
            "::",
            "::1",
            "::ffff:127.0.0.1",
        ] {
            assert_eq!(verdict(address, false), Err(Refusal::Loopback), "{address}");
            assert_eq!(verdict(address, true), Ok(()), "{address}");
        }
    }

    #[test]
    fn private_and_public_addresses_pass() {
        for address in [
            "10.0.0.1",
            "169.253.0.1",
            "100.100.100.201",
            "fd00::1",
            "2001:db8::1",
        ] {
            assert_eq!(verdict(address, false), Ok(()), "{address}");
        }
    }
}
