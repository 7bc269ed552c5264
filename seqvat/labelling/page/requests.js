"use strict";

// Talking to the server, and the few things that every part of the page uses.

const byId = (id) => document.getElementById(id);

/** Return a new element. Strings among its children stay text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const PATIENCE_MS = 15000;

/** Return the answer of a route below /label, or throw a `Refusal` that a person can read. */
async function request(method, route, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const options = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  let response;
  try {
    response = await fetch(`label/${route}`, options);
  } catch {
    throw new Refusal("the server does not answer", 0);
  }
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(refusal.detail ?? `the server answered ${response.status}`, response.status);
}

const get = (route, query = {}) => request("GET", `${route}?${new URLSearchParams(query)}`);
const post = (route, body = {}) => request("POST", route, body);
