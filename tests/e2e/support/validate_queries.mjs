// Reads {sdl, requests} from standard input, and prints what the reference implementation objects to.
import { readFileSync } from "node:fs";
import { buildSchema, getVariableValues, parse, validate } from "graphql";

const { sdl, requests } = JSON.parse(readFileSync(0, "utf8"));
// GitHub's schema itself breaks a rule on deprecated fields.
const schema = buildSchema(sdl, { assumeValid: true });
const objections = requests.flatMap(({ query, variables }) => {
  const document = parse(query);
  const declared = document.definitions[0].variableDefinitions ?? [];
  const refused = getVariableValues(schema, declared, variables).errors ?? [];
  return [...validate(schema, document), ...refused].map((e) => `${query.slice(0, 60)}: ${e.message}`);
});
console.log(JSON.stringify(objections));
