from tests.exports.media import clip, photo  # noqa: F401
