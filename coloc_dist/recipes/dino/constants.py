"""The recipe's tuned constants, by step. Those that define the stored arrays are in `extract`.

A pair is a range over which one treatment fades linearly into another.
"""

# Background statistics. A change to any but the ridges has no effect until `jobs.fit_dino` is run.
RIDGE = 0.002  # added to the covariance; more gives broader objects, with more surroundings
PERSON_RIDGE = 0.01  # the same for people; less covers faces only, not whole bodies
CLUSTERS = 64  # of patches, to balance; more balance finer kinds, from fewer patches each
BACKGROUND_ITERATIONS = 10  # of k-means, and of the person direction; more take longer
PERSON_PEAK_QUANTILE = 0.99  # of responses, taken as their peak; higher rests on fewer patches
PERSON_FIT_LEVEL = 0.47  # of that peak, above which a patch is a person's; less admits scenery
PERSON_ATTENTION_POWER = 0.25  # in such a patch's weight; more favours faces over bodies

# Fit: the first estimate of the object and its context.
MAX_BLOCKS = 8  # that a class is fitted on; more take longer, and accuracy levels off well before
ATTENTION_POWER = 0.5  # in a patch's weight; more favours faces over bodies
INITIAL_ATTENTION_POWER = 0.5  # added for the first estimate; more keeps to the most salient part
SINGLE_GROUP_ATTENTION_POWER = 1.5  # added, over the number of groups; less admits shared scenery
EPS_WEIGHT = 1e-6  # of a patch that should count only if no other does; more lets it interfere
MIN_ALLOWED = 0.1  # mask value under which a patch is not the object; more trims its edges
PEAK_ALLOWED = 0.5  # mask value over which a patch may set the peak; less lets neighbours set it

# Fit: self-training.
ITERATIONS = 8  # each drops more of what only accompanies the object, and takes a pass
OBJECT_LEVEL = 0.45  # of an image's peak response, above which is object; more keeps only parts
CONTEXT_WEIGHT = 1.2  # at 1 the context's response just cancels; more also mutes what resembles it
MIN_TARGET_RESPONSE = 0.5  # after cancelling, of that before; less amplifies noise
CLASS_BACKGROUND_WEIGHT = 0.5  # in the final covariance; more shrinks objects to their parts
WITHIN_OBJECT_WEIGHT = 0.6  # of that scatter in the extent direction; more takes in halos
EXTENT_AREAS = 0.07, 0.17  # typical object area, from part to extent direction; lower is looser
COHERENCE_COSINES = 0.25, 0.45  # between objects, from a mixture to one class; higher doubts more
MIN_COHERENCE = 0.3  # the factor on a mixture's scores; less also hides its good boxes

# Fit: examples.
EXAMPLE_LEVEL = 0.25  # OBJECT_LEVEL inside an example's box; less takes in the box's background
MAX_EXAMPLE_WEIGHT = 0.9  # of many examples in the object mean; more ignores the other images
EXAMPLE_PSEUDOCOUNT = 3  # so many examples get half of that; fewer lets one odd example dominate
DISTRACTOR_WEIGHT = 2.0  # in the covariance, of what examples leave out; more mutes the object too
DISTRACTOR_COVERAGE = 0.3  # of a patch by a box, over which it is inside; more mutes object edges
DISTRACTOR_ATTENTION = 0.1  # outside the boxes, that gets half weight; less mutes a crop's margin

# Fit: people.
PERSON_LEVEL = 0.5  # response to the person direction that marks a person; less takes animals too
PERSON_AREA = 0.01  # of an image, at which it surely shows people; less counts stray patches
PERSON_CHECK_ITERATION = 2  # when people's share is measured; earlier, the object is still unclear
PERSON_SHARES = 0.3, 0.6  # of what responds, from bystanders to the class; lower boxes riders
PERSON_IMAGE_SHARES = 0.5, 0.8  # of images with people, likewise; lower lets a few crowds decide

# Fit and propose: motion before a fixed camera.
EXAMPLE_MOTION = 0.05, 0.25  # moving share of examples, parked to moving; lower trusts motion more
STATIC_WEIGHT = 0.02  # of a patch that does not move; more lets parked objects win
MOVER_FOCUS = 0.25  # from which a patch is on a mover; more loses parts coloured like the scenery
MOVER_RESPONSES = 0.3, 0.6  # of the peak, from another thing to the class; lower follows any mover

# Propose: heatmaps.
FLAT_CONTRAST = 5  # 8-bit CIELAB levels within a flat region; more crosses faint outlines
SMOOTHING = 0.35  # share of a response from linked patches; more fills holes, and blurs outlines
PEAK_FOCUS = 0.75  # from which a patch may set the peak response; less lets other objects set it
MIN_PEAK = 1e-3  # a lower peak response is not divided by; less amplifies noise
LEVEL = 0.5  # share of the peak response at which an object ends; less gives larger boxes
LOW_LEVEL = 0.37  # the same in a second search, for fainter parts; less takes in background
LOW_LEVEL_DISCOUNT = 0.3  # factor on that search's objectness; more prefers its larger boxes

# Propose: normalised cuts.
AFFINITY_POWER = 1.5  # more mutes the weak links between objects, and splits objects more
EVEN_CUT = 1.3  # cut × √patches at which like halves are as likely one object as two; more splits
MIN_CUT = 1e-4  # added to a cut; more lets very unlike, unlinked halves stay together
PART_DISSIMILARITY_WEIGHT = 2.8  # more takes unlike halves for parts of one object
SPLIT_SLOPE = 4.0  # of a split's log-odds; less leaves more to the joint choice
MIN_SPLIT_PATCHES = 4  # a smaller region is not cut; fewer separates tinier objects, and noise
MIN_OBJECTNESS = 0.015  # of a region; less gives more boxes, and takes longer
MIN_REGION_MASS = 0.04  # of a region, in the total response; less keeps smaller objects, and specks

# Propose: refining a region's box.
EDGE_LEVEL = 1.1  # a box's side lies at this multiple of the level; more gives tighter boxes
STRENGTH_QUANTILE = 0.75  # of a region's response, taken as its full strength; more is tighter
MIN_COMPONENT = 0.1  # of a mask's largest component, to count; less lets specks stretch the box
FILTER_RADIUS = 3  # of the joint bilateral filter, in patches; more is slower
SPATIAL_SIGMA = 1.5  # in patches; more follows a colour further from the object
COLOUR_SIGMA = 12.0  # in 8-bit CIELAB levels; less follows fainter edges, and more texture
FILTER_CUTOFF = 16  # squared distance, in sigmas, at which a weight is 0; more is slower
FILTER_FALLBACK = 0.01  # weight of a cell's own bilinear value; more ignores poor colour matches
FILTER_SHARE = 0.7  # of a cell's value, the rest being bilinear; more follows colour more closely
FILTER_RANGE = 3  # cells under the level divided by this are not filtered; more is slower

# Propose: zoom.
ZOOM_SCALE = 1.4  # of a window, relative to its box; more cuts off less, and magnifies less
ZOOM_PADDING = 0.7  # patches added on each side; more gives the smallest boxes more context
OFF_BOX_WEIGHT = 0.5  # focus on a window's patches outside its box; more lets a neighbour win
TRUNCATION_DISCOUNT = 0.33  # on objectness, for each side that a window cuts; more admits parts
INSIDE_WINDOW = 0.9  # of a coarse box's area, to count as seen again; less discounts larger boxes
COARSE_BOX_DISCOUNT = 0.5  # on such a box's objectness; less trusts the zoom more

# Propose: priors, scores and evidence.
SIZE_POWER = 1.1  # of a box's patches in its prior; more prefers large objects, and groups
STRENGTH_WEIGHT = 2.0  # of its mean response in the log prior; more prefers clear objects and parts
MAX_STRENGTH = 2  # at which that response is clipped; more lets an extreme one decide alone
SUPPORT_POWER = 6  # of the IoU by which a box adds to another's prior; less favours crowds of boxes
NMS_IOU = 0.85  # above which two candidates are one; more spends candidates on repeats
MATCH_IOU = 0.65  # at which a box takes half of another's objectness; less scores loose boxes well
MATCH_SLOPE = 12  # of that logistic step; less gives more to distant boxes
OBJECTNESS_FLOOR = 0.01  # added before its log; more forgives a box that matches no region
SCORE_WEIGHTS = 1.6, 4.0, 1.0  # of log objectness, strength (more sinks outliers), log patches
SCORE_OFFSET = -6.0  # of that log-odds; more raises all scores, and admits more instances
MIN_INSTANCE_SCORE = 0.25  # of a further instance; less finds more, and more of them wrong
EVIDENCE_PATCHES = 3  # the top responses that are an image's evidence; more misses small objects

# Propose: layout features.
FEATURE_LEVEL = 0.4  # of the peak response, over which a patch counts; less lets background in
OFF_OBJECT_WEIGHT = 0.01  # of other patches, for a box with nothing else; more adds background
MIN_VARIANCE = 1e-4  # added to a profile's, as one row of patches has none; more mutes thin boxes

# Probes.
CENTRE_WEIGHT = 1.0  # how fast a patch's weight falls towards its box's sides; more learns cores
NEGATIVE_WEIGHT = 3.0  # of all background against all objects; more misses faint objects
POSITION_RIDGE = 0.3  # of the position probes; more keeps them nearer to 0
