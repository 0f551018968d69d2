// The results of the curation operations, as the model that tiles and the detail dialog use.

import { getJson } from "./api.js";
import { formatCount } from "./format.js";
import { SearchResults } from "./search-results.js";

export const DEFAULT_SAMPLE_SIZE = 100;

const CLUSTER_PREVIEW_SIZE = 12; // pictures of each cluster, in the overview
const HIT_BATCH_SIZE = 200; // ids in one URL

/**
 * The pictures of one operation on the matches of `searchParams`, until `signal` aborts.
 *
 * A subclass implements `fetchHits(limit, offset)`, which resolves to { hits, total, notes } and
 * sets `summary`. A hit may have a `caption`, a `heading` and `labelErrors`.
 */
class CurationResults extends SearchResults {
  summary = "";
  #signal;

  /** `options` has the URL's `count` and `cluster`. */
  constructor(searchParams, options, signal) {
    super({ ...searchParams, sort: "" });
    this.options = options;
    this.#signal = signal;
  }

  async requestPage({ limit, offset }) {
    return { notes: [], ...(await this.fetchHits(limit, offset)), exact: true, weaker: 0 };
  }

  requestOperation(name, params) {
    return getJson(`curation/${name}`, { ...this.searchParams, ...params }, this.#signal);
  }

  /** Resolve to a Map from each of `ids` that is still in the library to its hit. */
  async fetchHitsById(ids) {
    const hitsById = new Map();
    for (let start = 0; start < ids.length; start += HIT_BATCH_SIZE) {
      const params = { id: ids.slice(start, start + HIT_BATCH_SIZE) };
      const { hits } = await getJson("curation/hits", params, this.#signal);
      for (const hit of hits) hitsById.set(hit.id, hit);
    }
    return hitsById;
  }
}

export class OutlierResults extends CurationResults {
  async fetchHits(limit, offset) {
    const page = await this.requestOperation("outliers", { limit, offset });
    this.summary = `${formatCount(page.total, "picture")}, the most unusual first.`;
    return { ...page, hits: page.hits.map((hit) => ({ ...hit, caption: hit.score.toFixed(2) })) };
  }
}

/** Each picture appears once, at its most probable error. Later pages add to its `labelErrors`. */
export class LabelErrorResults extends CurationResults {
  #errorsById = new Map(); // each is a Map by the error's rank, because a page may be repeated

  async fetchHits(limit, offset) {
    const { errors, total, checked, notes } = await this.requestOperation("labels", {
      limit,
      offset,
    });
    const hitsById = await this.fetchHitsById(errors.map((error) => error.picture_id));
    const errorCount = formatCount(total, "suspected error");
    this.summary = `${errorCount} in ${formatCount(checked, "picture")}.`;
    const hits = errors.flatMap((error, index) => {
      const { picture_id: id, path, box } = error;
      if (!hitsById.has(id)) return [];
      if (!this.#errorsById.has(id)) this.#errorsById.set(id, new Map());
      const labelErrors = this.#errorsById.get(id).set(offset + index, error);
      return { ...hitsById.get(id), path, box, boxLabel: error.label ?? "Missing", labelErrors };
    });
    return { hits, total, notes };
  }
}

export class SampleResults extends CurationResults {
  #sample = null;

  async fetchHits(limit, offset) {
    const count = this.options.count || DEFAULT_SAMPLE_SIZE;
    this.#sample ??= await this.requestOperation("diverse", { count });
    const { hits, notes } = this.#sample;
    this.summary = `${formatCount(hits.length, "picture")}, the most representative first.`;
    return { hits: hits.slice(offset, offset + limit), total: hits.length, notes };
  }
}

/** The most typical pictures of each cluster, or all pictures of `options.cluster`. */
export class ClusterResults extends CurationResults {
  clusters = null;

  async fetchHits(limit, offset) {
    this.clusters ??= await this.requestOperation("clusters", { count: this.options.count });
    this.summary = `${formatCount(this.clusters.length, "cluster")}.`;
    const openCluster = this.clusters.find(({ name }) => name === this.options.cluster);
    const members = (openCluster ? [openCluster] : this.clusters).flatMap((cluster) => {
      const ids = cluster.picture_ids.slice(0, openCluster ? Infinity : CLUSTER_PREVIEW_SIZE);
      return ids.map((id) => ({ id, heading: cluster.name }));
    });
    const page = members.slice(offset, offset + limit);
    const hitsById = await this.fetchHitsById(page.map(({ id }) => id));
    const hits = page
      .filter(({ id }) => hitsById.has(id))
      .map(({ id, heading }) => ({ ...hitsById.get(id), heading }));
    return { hits, total: members.length };
  }
}
