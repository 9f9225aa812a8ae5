//! Who is calling, and which tools that lets them use.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU8, Ordering},
    },
};

use parking_lot::Mutex;
use toolgate_catalog::{Endpoint, Identity, Tool};

use crate::{Exposition, code_mode, credentials::TokenSlot, failure::Failure, workload::Claim};

/// A caller of one Exposition. It lives no longer than the plan that it was made for.
pub struct Caller {
    pub identity: Identity,
    pub token: Option<Token>,
    /// What its token was exchanged for.
    pub exchanged: TokenSlot,
    /// For each tool: 0 until its policies have run, then 1 if they deny and 2 if they pass.
    verdicts: Box<[AtomicU8]>,
    /// Who it is to the other Services that its custom tools have called, by their names.
    elsewhere: Mutex<HashMap<String, Guest>>,
}

/// A caller of another Exposition, for as long as that one is unchanged.
struct Guest {
    of: Weak<Exposition>,
    caller: Arc<Caller>,
}

#[derive(Clone)]
pub struct Token {
    pub text: String,
    pub issuer: String,
    /// The fingerprint of issuer and subject.
    pub user: String,
    /// In seconds since 1970.
    pub expires: u64,
}

impl Caller {
    pub fn new(endpoint: &Endpoint, identity: Identity, token: Option<Token>) -> Self {
        Self {
            identity,
            token,
            exchanged: TokenSlot::default(),
            elsewhere: Mutex::default(),
            verdicts: (0..endpoint.policies.positions())
                .map(|_| AtomicU8::new(0))
                .collect(),
        }
    }

    /// The same one each time, so that its token is not exchanged anew for every call.
    pub fn as_guest(
        &self,
        service: &str,
        exposition: &Arc<Exposition>,
        new: impl FnOnce() -> Self,
    ) -> Arc<Self> {
        let (mut elsewhere, of) = (self.elsewhere.lock(), Arc::downgrade(exposition));
        if let Some(guest) = elsewhere.get(service).filter(|guest| guest.of.ptr_eq(&of)) {
            return guest.caller.clone();
        }
        let caller = Arc::new(new());
        elsewhere.insert(
            service.to_owned(),
            Guest {
                of,
                caller: caller.clone(),
            },
        );
        caller
    }

    pub fn user(&self) -> Option<&str> {
        self.token.as_ref().map(|token| token.user.as_str())
    }
}

/// The tools as one caller sees them. Lists, search, types, suggestions and calls all ask this.
#[derive(Clone, Copy)]
pub struct Surface<'a> {
    pub endpoint: &'a Endpoint,
    pub caller: &'a Caller,
    /// On a plan for workloads, what the authorizer lets this request see.
    pub claim: Option<&'a Claim>,
}

impl<'a> Surface<'a> {
    /// Whether other callers may see other tools.
    pub fn varies(self) -> bool {
        !self.caller.verdicts.is_empty() || self.claim.is_some()
    }

    /// Takes a position in the catalog.
    pub fn shows(self, position: usize) -> bool {
        let is_native = position < self.endpoint.catalog.all().len();
        self.claim
            .is_none_or(|claim| !is_native || claim.lists(position))
            && self.admits(position)
    }

    fn admits(self, position: usize) -> bool {
        let Some(verdict) = self.caller.verdicts.get(position) else {
            return true;
        };
        if verdict.load(Ordering::Relaxed) == 0 {
            let Endpoint {
                policies, catalog, ..
            } = self.endpoint;
            let passes = policies.admits(catalog, position, &self.caller.identity);
            verdict.store(1 + u8::from(passes), Ordering::Relaxed);
        }
        verdict.load(Ordering::Relaxed) == 2
    }

    pub fn position_of(self, tool: code_mode::Tool) -> usize {
        self.endpoint.catalog.all().len() + tool as usize
    }

    /// The gate before every call.
    pub fn check(self, position: usize) -> Result<(), Failure> {
        self.admits(position)
            .then_some(())
            .ok_or_else(|| self.denial(position))
    }

    pub fn denial(self, position: usize) -> Failure {
        let missing = self.endpoint.policies.missing_scopes(
            &self.endpoint.catalog,
            position,
            &self.caller.identity,
        );
        match missing.is_empty() {
            true => Failure::denied("this caller may not use the tool"),
            false => Failure::denied(&format!("the tool needs the scopes {}", missing.join(" "))),
        }
    }

    pub fn tools(self) -> impl Iterator<Item = &'a Tool> + Clone {
        let all = self.endpoint.catalog.tools().iter().enumerate();
        all.filter(move |(position, _)| self.shows(*position))
            .map(|(_, tool)| tool)
    }

    pub fn find(self, name: &str) -> Option<&'a Tool> {
        let catalog = &self.endpoint.catalog;
        catalog
            .find(name)
            .filter(|tool| self.shows(catalog.position(tool)))
    }

    pub fn nearest(self, name: &str) -> Option<&'a str> {
        self.endpoint.catalog.nearest(name, self.tools())
    }

    pub fn unknown(self, name: &str) -> String {
        let shown: String = name.chars().take(128).collect();
        match self.nearest(&shown) {
            Some(nearest) => format!("Unknown tool {shown:?}. Did you mean {nearest:?}?"),
            None => format!("Unknown tool {shown:?}"),
        }
    }
}
