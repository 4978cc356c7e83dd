// What a word is, for searching and for underlining. In scripts without spaces, each character stands alone.
const UNSPACED = "[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}]";
const LETTER = `(?:(?!${UNSPACED})[\\p{L}\\p{M}\\p{N}])`;
const WORD = new RegExp(`(${UNSPACED}\\p{M}*|${LETTER}+)`, "u");
const STARTS_WORD = new RegExp(`^${LETTER}`, "u");
const ENDS_WORD = new RegExp(`${LETTER}$`, "u");
const fold = (text) => text?.normalize().toLowerCase();

const PIECE = new RegExp(`n['’]t(?!${LETTER})|${LETTER}+?(?=n['’]t(?!${LETTER}))|${LETTER}+|\\S`, "giu");
const IS_LETTERS = new RegExp(`^${LETTER}+$`, "u");

/**
 * The pattern of a term, in which a tokeniser may have put spaces around punctuation or replaced a hyphen.
 * So "apt-get" also finds "apt - get" and "apt get", and "don't" finds "do n't" and "don ' t".
 */
function spacedPattern(text) {
  const escaped = (piece) => piece.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/['’]/g, piece.length > 1 ? " ?['’] ?" : "['’]");
  const pieces = text.match(PIECE);
  const isWord = (at) => IS_LETTERS.test(pieces[at] ?? "");
  const joinsWords = (at) => pieces[at] === "-" && isWord(at - 1) && isWord(at + 1);
  const patterns = pieces.map((piece, at) => {
    if (joinsWords(at)) return "(?: ?- ?| )";
    if (!at || joinsWords(at - 1)) return escaped(piece);
    const isOption = /^-+$/.test(pieces.slice(0, at).join("")); // "-l" is not the dash in "a - l"
    return `${isOption ? "" : " ?"}${escaped(piece)}`;
  });
  return patterns.join("");
}

/** The pattern of one word or phrase. It matches whole words only, unless it ends in a star. */
function termPattern(term) {
  const isPrefix = term.endsWith("*") && ENDS_WORD.test(term.slice(0, -1));
  const text = isPrefix ? term.slice(0, -1) : term;
  // A space in the term stays required, unless it is next to a hyphen that stands alone.
  let pattern = text.replace(/ - /g, "-").split(/\s+/).map(spacedPattern).join("\\s+");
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
  const own = [part.id, part.text, part.speaker, part.addressee, part.act, part.persona];
  return (part.searched ??= [own, part.references, asides, turns].flat().join("\0").normalize());
}

/** The text as nodes, with the query's hits marked and the `shared` words underlined. */
function marked(text, query, shared) {
  const underlined = (piece) =>
    shared?.size ? piece.split(WORD).map((word, at) => (at % 2 && shared.has(fold(word)) ? element("u", "", word) : word)) : piece;
  if (!query) return underlined(text.normalize());
  return text.normalize().split(query.any).map((piece, at) => (at % 2 ? element("mark", "", underlined(piece)) : underlined(piece)));
}
