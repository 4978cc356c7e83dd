// What a word is, for searching and for underlining. In scripts without spaces, each character stands alone.
const UNSPACED = "[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}]";
const LETTER = `(?:(?!${UNSPACED})[\\p{L}\\p{M}\\p{N}])`;
const WORD = new RegExp(`(${UNSPACED}\\p{M}*|${LETTER}+)`, "u");
const STARTS_WORD = new RegExp(`^${LETTER}`, "u");
const ENDS_WORD = new RegExp(`${LETTER}$`, "u");
const fold = (text) => text?.normalize().toLowerCase();

/** The pattern of one word or phrase. It matches whole words only, unless it ends in a star. */
function termPattern(term) {
  const isPrefix = term.endsWith("*") && ENDS_WORD.test(term.slice(0, -1));
  const text = isPrefix ? term.slice(0, -1) : term;
  let pattern = text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/['’]/g, "['’]").replace(/\s+/g, "\\s+");
  if (STARTS_WORD.test(text)) pattern = `(?<!${LETTER})${pattern}`;
  if (isPrefix) return `${pattern}${LETTER}*`;
  return ENDS_WORD.test(text) ? `${pattern}(?!${LETTER})` : pattern;
}

/** `terms` must all be found; `any` finds each hit, the longest first. Null for an empty query. */
function parseQuery(query) {
  const found = [...query.normalize().matchAll(/["“”„]([^"“”„]*)["“”„]?|[^\s"“”„]+/g)];
  const terms = found.map(([word, phrase]) => (phrase ?? word).trim()).filter(Boolean);
  if (!terms.length) return null;
  const patterns = terms.sort((a, b) => b.length - a.length).map(termPattern);
  return {
    terms: patterns.map((pattern) => new RegExp(pattern, "iu")),
    any: new RegExp(`(${patterns.join("|")})`, "iu"),
  };
}

/** All the text of a row itself, or of one reply. No phrase matches across the joins. */
function searchedText(part) {
  const turns = (part.turns ?? []).map(searchedText);
  const asides = [...(part.reasons ?? []), ...(part.removed ?? [])].map(([, text]) => text);
  const own = [part.id, part.text, part.speaker, part.by, part.addressee, part.act, part.persona];
  return (part.searched ??= [own, part.references, asides, turns].flat().join("\0").normalize());
}

/** The text as nodes, with the query's hits marked and the `shared` words underlined. */
function marked(text, query, shared) {
  const underlined = (piece) =>
    shared?.size ? piece.split(WORD).map((word, at) => (at % 2 && shared.has(fold(word)) ? element("u", "", word) : word)) : piece;
  if (!query) return underlined(text.normalize());
  return text.normalize().split(query.any).map((piece, at) => (at % 2 ? element("mark", "", underlined(piece)) : underlined(piece)));
}
