// What a Dataform script expects around it, with a recorder in place of dfe-analytics-dataform.
// Only JSON text passes between this and engine.py.
(function (setup) {
  const { parse, stringify } = JSON;
  const evaluate = eval;
  const { files, unreadable, folders, packageNames, isPackage, projectConfig } = parse(setup);
  const THE_PACKAGE = Symbol();
  const DATAFORM = Symbol();
  const SQLX_CONTEXT = "ctx, ref, resolve, self, name, when, incremental, schema, database";
  const modules = new Map();
  const wanted = new Set();
  const SQL_METHODS = ["query", "queries", "preOps", "postOps"];
  let actions, built, calls, failures, required, exports, hasGuessed, listsActions;

  // The engine gives every script the same name, so each file is compiled at line numbers of its own.
  const ranges = [];
  let nextLine = 1000;
  Error.stackTraceLimit = 64;

  // The time limit is lifted while Python reads an error, so no code of a script's may run then. The only error that
  // gets that far is the engine's own, and it is put out of the scripts' reach.
  const stack = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
  if (stack) Object.defineProperty(InternalError.prototype, "stack", stack);
  Object.defineProperty(InternalError.prototype, Symbol.toPrimitive, {
    value() {
      return this.message;
    },
  });
  Object.freeze(Object.setPrototypeOf(InternalError.prototype, null));
  Object.defineProperty(Error, "prepareStackTrace", { get() {}, set() {}, configurable: false });

  function frames(stack) {
    return [...String(stack).matchAll(/<input>:(\d+)/g)].flatMap(([, line]) => {
      const range = ranges.findLast(({ start }) => start < line);
      return range ? [[range.path, Math.min(line - range.start, range.length)]] : [];
    });
  }

  // Takes any call or property, as Dataform's chained builders do.
  function chainable(onCall) {
    let method;
    const chain = new Proxy(function () {}, {
      get(_, name) {
        if (name === Symbol.toPrimitive) return () => "";
        method = name;
        return name === "toJSON" ? undefined : chain;
      },
      apply(_, __, given) {
        onCall(given, method);
        return chain;
      },
    });
    return chain;
  }
  const inert = chainable(() => {});

  // What SQL is built with, in a table's first build. A reference gives only the table's name.
  function lastName(...given) {
    const last = given.flat().at(-1);
    return last?.name ?? last;
  }
  // A script that asks where it is built may have taken another branch than it does there.
  function guess() {
    hasGuessed = true;
    return inert;
  }
  const ownTable = new Proxy({}, { get: (_, name) => (name === Symbol.toPrimitive ? () => "" : guess()) });
  const known = {
    ref: lastName,
    resolve: lastName,
    self: () => ownTable,
    incremental: () => false,
    when: (is, a, b = "") => (is ? a : b),
  };
  const context = new Proxy(known, { get: (own, name) => (name === "ctx" ? context : (own[name] ?? guess)) });

  const isTooDeep = (error) => error instanceof RangeError && error.message.includes("call stack");
  // The engine throws null when it has no memory left to build an error.
  const isLimit = (error) => error === null || error instanceof InternalError || isTooDeep(error);

  function textsOf(sql) {
    try {
      const value = typeof sql === "function" ? sql(context) : sql;
      return [value].flat().filter((each) => typeof each === "string");
    } catch (error) {
      if (isLimit(error)) throw error;
      return [];
    }
  }

  // JSON alone would drop functions and inherited properties, and `hidden` could be either.
  function faithfully(name) {
    const value = this[name];
    if (typeof value === "function" || typeof value === "symbol") return { [typeof value]: true };
    if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
    if (Object.getPrototypeOf(value) === Object.prototype) return value;
    const copy = {};
    for (let from = value; from && from !== Object.prototype; from = Object.getPrototypeOf(from)) {
      for (const name of Object.getOwnPropertyNames(from)) {
        if (name !== "constructor" && typeof value[name] !== "function") copy[name] = value[name];
      }
    }
    return copy;
  }

  function record(parameters) {
    try {
      calls.push({ parameters: stringify(parameters ?? null, faithfully), frames: frames(new Error().stack) });
    } catch (error) {
      refuse(`the call's parameters cannot be read (${error})`);
    }
    return inert;
  }

  const hasPolicyTag = (value) => /"bigqueryPolicyTags":(?!\[\])/.test(stringify(value) ?? "");

  // Notes an action. Its name may be in its config, and its tags in a chained call, such as .columns().
  const define = (kind) => (first, second) => {
    const config = [first, second].find((each) => each && typeof each === "object") ?? {};
    const action = { name: String(config.name ?? first), hides: false, frames: frames(new Error().stack) };
    if (kind !== "declare") actions.push(action);
    const noteTags = (settings) => {
      if (action.hides || !hasPolicyTag(settings)) return;
      action.hides = true;
      // A declaration stores no value, so it counts only once it hides a column.
      if (kind === "declare") actions.push(action);
    };
    noteTags(config);
    built.push([action.name, second]);
    return chainable((given, method) => {
      noteTags(given);
      if (SQL_METHODS.includes(method)) built.push([action.name, given[0]]);
    });
  };

  // Dataform would have gone on here, so the fault counts even if the script catches it.
  function refuse(message) {
    const error = new Error(message);
    failures.push({ message, frames: frames(error.stack) });
    throw error;
  }

  const folderOf = (path) => path.split("/").slice(0, -1).join("/");

  function resolve(name, from) {
    const relative = /^\.\.?(\/|$)/.test(name);
    const parts = [];
    for (const part of `${relative ? folderOf(from) : ""}/${name}`.split("/")) {
      if (part === ".." && !parts.length) refuse(`require("${name}") leads out of the repository`);
      if (part === "..") parts.pop();
      else if (part && part !== ".") parts.push(part);
    }
    const path = parts.join("/").replace(/^node_modules\//, "");
    const bare = path.replace(/(^|\/)index(\.js)?$/, "");
    if (packageNames.includes(bare) || (isPackage && !bare)) return THE_PACKAGE;
    if (bare === "@dataform/core") return DATAFORM;
    // The package's other modules, and Dataform's own, only build SQL and actions.
    if ([...packageNames, "@dataform/core"].some((each) => `${path}/`.startsWith(`${each}/`))) return inert;
    for (const each of [path, `${path}.js`, `${path}.json`, [...parts, "index.js"].join("/")]) {
      if (Object.hasOwn(files, each) || Object.hasOwn(unreadable, each)) return each;
      if (!folders.includes(folderOf(each))) wanted.add(folderOf(each));
    }
    if (relative) throw new Error(`Cannot find module "${name}"`);
    refuse(`require("${name}") is not a file of the repository, and other packages are not loaded`);
  }

  const noteInline = (value) => built.push([null, value]);

  function load(path) {
    if (Object.hasOwn(unreadable, path)) refuse(unreadable[path]);
    if (modules.has(path)) return modules.get(path).exports;
    const module = { exports: {} };
    modules.set(path, module);
    let finished = false;
    try {
      if (path.endsWith(".json")) module.exports = parseFile(path);
      else compile(path).call(module.exports, module.exports, requireFrom(path), module, path, folderOf(path), context, noteInline);
      finished = true;
    } finally {
      if (!finished) modules.delete(path);
    }
    return module.exports;
  }

  function parseFile(path) {
    try {
      return parse(files[path]);
    } catch (error) {
      throw new SyntaxError(`${path}: ${error.message}`);
    }
  }

  function compile(path) {
    const range = { path, start: nextLine, length: files[path].split(/\r\n|[\n\r\u2028\u2029]/).length };
    ranges.push(range);
    nextLine += range.length + 1;
    const more = path.endsWith(".sqlx") ? `{ ${SQLX_CONTEXT} }, $note` : "";
    const head = `(function (exports, require, module, __filename, __dirname, ${more}) { return (() => {`;
    return evaluate(`${"\n".repeat(range.start)}${head}${files[path]}\n})() })`);
  }

  const requireFrom = (from) => (name) => {
    const found = resolve(String(name), from);
    if (found === DATAFORM) return session;
    if (found !== THE_PACKAGE) return found === inert ? inert : load(found);
    required.push(...frames(new Error().stack).slice(0, 1));
    return record;
  };

  const builders = Object.fromEntries(["publish", "declare", "operate", "notebook"].map((kind) => [kind, define(kind)]));
  Object.assign(globalThis, builders);
  for (const name of ["assert", "test", "getContents", "jitData", "console"]) globalThis[name] = inert;
  globalThis.global = globalThis;
  const session = new Proxy(
    {
      projectConfig,
      config: projectConfig,
      ...builders,
      // Only a compile knows them all, so no loop over them runs here.
      get actions() {
        listsActions = true;
        return inert;
      },
    },
    { get: (own, name) => (name === "session" ? session : (own[name] ?? inert)) },
  );
  globalThis.dataform = session;
  for (const path of [...Object.keys(files), ...Object.keys(unreadable)]) {
    const name = /^includes\/([^/]+)\.js$/.exec(path)?.[1];
    if (!name || Object.getOwnPropertyDescriptor(globalThis, name)?.configurable === false) continue;
    const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true });
    Object.defineProperty(globalThis, name, { get: () => load(path), set, configurable: true });
  }

  const commands = {
    run(path) {
      [actions, built, calls, failures, required, exports, hasGuessed] = [[], [], [], [], [], false, false];
      listsActions = false;
      try {
        const offered = load(path);
        exports = typeof offered === "function" || Object.keys(offered ?? {}).length > 0;
      } catch (error) {
        const message = String(error ?? "out of memory");
        failures.push({ message, frames: frames(error?.stack), isLimit: isLimit(error) });
      }
    },
    // Asked for apart from run(), which the time limit can cut short.
    outcome(stack) {
      return { actions, calls, required, exports, listsActions, failure: failures[0] ?? null, stopped: frames(stack) };
    },
    sql() {
      const texts = built.flatMap(([name, sql]) => textsOf(sql).map((text) => [name, text]));
      return hasGuessed ? [] : texts;
    },
    state: () => ({ wanted: [...wanted], loaded: [...modules.keys()] }),
  };
  return (command, argument) => {
    try {
      return stringify(commands[command](argument) ?? null);
    } catch {
      return null;
    }
  };
});
