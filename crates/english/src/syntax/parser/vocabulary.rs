//! Everyday words for what videos show, which a treebank of web text mostly lacks.
//! Training copies them into the model, so a change here needs a new model.

/// Verbs that are seldom nouns.
pub(super) const VERBS: &str = "\
    add adjust admire advertise animate announce applaud apply argue arrange assemble attach bake \
    bathe bend bleed blend boil breathe broil browse bury carry carve celebrate chase chew choke \
    chop clean climb collide combine commentate communicate compete congratulate console converse \
    crawl create crouch crumble customize decorate demonstrate depict descend describe destroy dig \
    discuss drag dribble drown eat embrace entertain erase erupt examine exhale explain explode \
    explore feed fetch fill flatten flirt fry gallop gather giggle glide grab grate graze greet \
    grind growl hang hover hum hunt illustrate imitate inflate inject insert inspect install \
    instruct interact introduce juggle knead kneel knit lean lick listen lounge marinate meditate \
    melt mince mow narrate navigate nibble operate perform pluck pour pray prepare pretend propose \
    pull react recite rehearse relax remove rinse rotate saute sauté scold scroll scrub serve sew \
    sharpen shave shout shred sift simmer sing sit sizzle slam slither smash sneeze sniff soak \
    soar speak spill sprinkle squeeze stab stare stir strum strut stumble surf swallow sweep swim \
    sync tease tickle tighten toss tumble twirl unbox unfold unload unpack unscrew untie unwrap \
    wade wag wander wash wear weave weld whisper wiggle wipe wrestle write yawn yell";

/// Verbs that are often nouns too.
pub(super) const VERBS_AND_NOUNS: &str = "\
    aim anchor attack balance barbecue bark bat battle bike bite blast block blow board bounce bow \
    bowl box braid brush bump burn camp canoe cartwheel catch chant chat cheer clap click clip \
    coach coat color comb comment cook cover crack crash cross cruise crush cry cuddle curl cut \
    cycle dance debate dice dip display dive dodge drain draw dress drift drill drink drive \
    drizzle drop drum dump dunk dye exercise fall fence fight film fire fish fix flash flip float \
    flow fly fold garnish gesture glue golf grill groom hammer handle hike hit hold hop host hug \
    interview iron jog joke jump kayak kick kiss knock land laugh launch lecture lift load march \
    mash massage measure mix model mop nod pack paddle paint parachute parade park pass pat pedal \
    peel pet photograph pick pin pitch place plant play point poke polish pop pose practice \
    present press pump punch push race rap record repair rescue review ride rip roar roast rock \
    roll row rub run sail scoop score scrape scratch scream screw season shake shine shoot shop \
    shovel show showcase sip skate skateboard sketch ski skip skydive slap sled sleep slice slide \
    slip smell smile smoke snap snorkel snowboard spar spin splash spray spread sprint squat stack \
    stand steer step stick stitch strike stroke stroll stretch style swing tackle talk tap tape \
    taste tear test throw tie toast touch tour tow train travel trim trot turn twist type vacuum \
    vault walk watch water wave wax whip whisk whistle wrap zip zoom";

/// Nouns whose plurals the spelling rules would get wrong, or that look like verb forms.
pub(super) const NOUNS: &str = "\
    avalanche brownie buffalo bus cactus calorie canvas ceiling circus cookie domino duckling \
    dumpling flamingo goalie headache hero hippie hoodie icing lens mango moustache movie mustache \
    octopus pudding quiche rookie selfie smoothie tornado volcano walrus zombie";

/// For each treebank tag, `form>lemma`.
pub(super) const IRREGULAR_FORMS: &[(&str, &str)] = &[
    (
        "NNS",
        "bookshelves>bookshelf cacti>cactus calves>calf children>child elves>elf feet>foot \
         geese>goose halves>half hooves>hoof knives>knife leaves>leaf lives>life loaves>loaf \
         mice>mouse oxen>ox quizzes>quiz scarves>scarf shelves>shelf teeth>tooth thieves>thief \
         veggies>veggie wives>wife wolves>wolf",
    ),
    (
        "VBD VBN",
        "ate>eat beaten>beat bent>bend bit>bite bitten>bite bled>bleed blew>blow blown>blow \
         clung>cling crept>creep dove>dive drank>drink drawn>draw drew>draw driven>drive \
         drove>drive drunk>drink dug>dig eaten>eat fed>feed fled>flee flew>fly flown>fly \
         flung>fling fought>fight froze>freeze frozen>freeze ground>grind hid>hide hidden>hide \
         hung>hang knelt>kneel laid>lay leapt>leap lit>light rang>ring ridden>ride rode>ride \
         sang>sing sank>sink sewn>sew shaken>shake shone>shine shook>shake shot>shoot skied>ski \
         slept>sleep slid>slide spun>spin stole>steal stolen>steal struck>strike stuck>stick \
         stung>sting sung>sing sunk>sink swam>swim swept>sweep swum>swim swung>swing threw>throw \
         thrown>throw tore>tear torn>tear woke>wake wore>wear worn>wear woven>weave",
    ),
];
