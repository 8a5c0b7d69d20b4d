"""extract-features."""

import itertools
import shlex
from dataclasses import asdict

from feature_cache.cache import Entry, FeatureCache, resolution_for
from feature_cache.config import EncoderConfig, ExtractConfig
from recorder.console import count, say
from recorder.folder import DEMOS, find_episodes, folders_in


def extract_features(config: ExtractConfig) -> list[Entry]:
    """Make sure that the cache holds the features of every episode, and return their entries."""
    episodes = find_episodes(config.demos or list(folders_in(DEMOS)))
    entries: list[Entry] = []
    for _, alike in itertools.groupby(episodes, lambda path: resolution_for(config, path)):
        paths = list(alike)
        cache, folders = FeatureCache.of(config, paths[0]), ", ".join(sorted({str(path.parent) for path in paths}))
        say(f"Features of {count(len(paths), 'episode')} in {folders}: {cache.recipe}")
        entries += (new := list(cache.entries(paths)))
        computed = sum(entry.computed for entry in new)
        say(f"Computed {computed}, and found {len(new) - computed} already cached, in {cache.folder}")
    usual = asdict(EncoderConfig())
    changed = [name for name in usual if getattr(config, name) != usual[name]]
    options = [word for name in changed for word in (f"--{name}", getattr(config, name))]
    say(f"Next: {shlex.join(map(str, ['train-driver', *config.demos, *options, '--latent', 2]))}")
    return entries
