"""English words that tell a person's name from their title, and from the name of a thing."""

ABBREVIATED_TITLES = frozenset(
    "adm atty capt cmdr col cpl det dr fr gen gov hon lt maj mr mrs ms mx pres prof pvt rep rev "
    "sen sgt supt".split()
)

TITLES = ABBREVIATED_TITLES | frozenset(
    """
    activist actor actress administrator admiral adviser advisor advocate aide alderman ambassador
    analyst archbishop architect artist assistant astronaut athlete attorney auditor author bishop
    boss businessman businesswoman candidate captain cardinal ceo cfo chair chairman chairperson
    chairwoman challenger champion chancellor chaplain chef chief clerk coach colonel commander
    commissioner congressman congresswoman constable consultant coo coordinator corporal councillor
    councilman councilmember councilor councilperson councilwoman counsel counselor critic curator
    dame dean defender delegate democrat deputy designer detective developer director doctor driver
    economist editor elect employee engineer entrepreneur executive expert farmer father firefighter
    founder general goalkeeper governor graduate guitarist head historian imam incumbent inspector
    instructor journalist judge justice king lawmaker lawyer leader legislator libertarian librarian
    lieutenant lord major manager mayor member midfielder minister miss mp musician nominee nurse
    officer official organiser organizer owner painter pastor photographer pilot planner player poet
    pope premier president priest prince princess principal producer professor prosecutor publisher
    quarterback queen rabbi reporter representative republican researcher resident reverend
    scientist secretary senator senior sergeant sheriff singer sir soldier speaker specialist
    spokesman spokesperson spokeswoman striker student superintendent supervisor supporter surgeon
    teacher treasurer trooper trustee vendor veteran volunteer whip worker writer
    """.split()
)

# Without one of these, the title that follows it is another.
TITLE_QUALIFIERS = frozenset(
    "acting assistant associate co deputy ex former future interim late retired then vice".split()
)

# They say what someone is to a person whom the caption does not name.
RELATIONS = frozenset(
    """
    brother challenger colleague cousin daughter father fellow friend granddaughter grandfather
    grandmother grandson husband law mother neighbor neighbour opponent partner predecessor rival
    sister son successor wife
    """.split()
)

# The last word of the name of a body, a place or an event.
INSTITUTIONS = frozenset(
    """
    academy act administration affair agency airport alliance army assembly association authority
    ave avenue award bank blvd board boulevard bridge building bureau campus capitol center centre
    chamber church city club coalition college commerce commission committee company conference
    congress corp corporation council county court day department district division drive education
    elementary facility federation festival force foundation fund government group guard health high
    highway hospital hotel house inc institute league legislature library llc ltd mall market
    ministry month museum nation network news office organisation organization party plaza police
    press program programme project restaurant river road room school senate service society square
    st stadium state station street system team theater theatre times trust union university week
    """.split()
)

GENERATIONS = ("jr", "sr", "ii", "iii", "iv")
NAME_PARTICLES = frozenset("al bin da de del della den der di dos du el ibn la le van von".split())
WEEKDAYS = frozenset("monday tuesday wednesday thursday friday saturday sunday".split())
MONTHS = frozenset(
    "january february march april may june july august september october november december "
    "jan. feb. aug. sept. oct. nov. dec.".split()
)
