"""Throwaway: every lead as a real-valued switch, so that vmap covers them."""
from dataclasses import replace
from typing import NamedTuple, Any
import equinox as eqx, jax, jax.numpy as jnp, optax
from jax.flatten_util import ravel_pytree
import anps
from anps.settings.on_policy import PPOSettings
from anps.networks.kinds import build_agent
from anps.networks.agent import flatten
from anps.networks.layers import ValueLayer
from anps.networks.actor_critic import Answers
from anps.envs.observations import blank
from anps.algos.rollouts import next_values_of, policy_distances
from anps.maths.returns import _sum_backwards, _next
from anps.maths.losses import clipped_loss
from anps.maths.shuffle import permutations
from anps.maths.programs import as_vector, stored
from anps.maths.products import with_quick_products

class XS(PPOSettings):
    window: int = 1
    use_q: bool = False
    muon: bool = False
    hold: float = 1.0          # forced commit
    min_hold: float = 1.0
    floor: float = 0.0         # commit when overlap is under
    z: float = 1e9             # commit when the lead's t is over
    drift_gate: float = 0.0
    adv_corr: float = 1.0
    val_corr: float = 1.0
    adapt: float = 0.0
    lam_cap: float = 1.0
    re_critic: float = 1.0     # rounds reused
    re_actor: float = 1.0
    since: float = 0.0
    churn: float = 0.0
    q: float = 0.0
    q_mix: float = 1.0
    all_actions: float = 0.0
    b1: float = 0.9
    b2: float = 0.999
    decay: float = 0.0
    log_std: float = -0.5
    critic_lr: float = 1.0
    critic_lam: float = -1.0
    max_kl: float = 1e9
    cap: float = 1.0
    outer: float = 0.0
    sharp: float = 1.0
    std_lr: float = 1.0

class Net(eqx.Module):
    torsos: Any; policy_head: Any; value_head: Any; q_head: Any
    def __call__(self, inputs, mask, memory):
        return Answers(self.policy_head(self.torsos[0](inputs), mask), self.value_head(self.torsos[-1](inputs))[:,0])
    def critic(self, inputs):
        f=self.torsos[-1](inputs)
        return self.value_head(f)[:,0], self.q_head(f) if self.q_head is not None else None

class S(NamedTuple):
    agent: Any; opt: Any; target: Any; held: Any; data: Any; n: Any; before: Any; calm: Any

def critic(agent,obs):
    v,a=agent.network.critic(agent.inputs(obs)); u=agent.value_unit
    return v*u, None if a is None else a*u
def sharpen(p,k):
    if hasattr(p,"logits"): return type(p)(jax.nn.log_softmax(p.logits*k))
    return type(p)(p.mean,p.log_std-jnp.log(k))
def pick(a,i): return (a*jax.nn.one_hot(i,a.shape[-1])).sum(-1)
def ns(g):
    x=g/(jnp.linalg.norm(g)+1e-9); t=x.shape[0]>x.shape[1]; x=x.T if t else x
    for _ in range(5):
        a=x@x.T; x=3.4445*x+(-4.775*a+2.0315*a@a)@x
    return (x.T if t else x)*0.2*max(g.shape)**.5

class X(eqx.Module):
    settings: XS
    def init(self, spaces, key):
        s=self.settings; a=build_agent(spaces,s,key); n=a.network; head=n.policy_head
        if spaces.reals: head=eqx.tree_at(lambda h:h.log_std,head,head.log_std*0+s.log_std)
        a=replace(a,network=Net(n.torsos,head,n.value_head,ValueLayer(s.hidden[-1],spaces.choices[0],key) if s.use_q else None))
        T,E=s.rollout_steps,s.num_envs*(s.window-1); o=blank(spaces,1); z=jnp.zeros((T,E))
        dt=jnp.uint8 if o.ndim==4 else o.dtype
        data=dict(obs=jnp.zeros((T,E,*o.shape[1:]),dt),act=jnp.zeros((T,E,spaces.reals)) if spaces.reals else z.astype(jnp.int32),logp=z,rew=z,term=z>0,ended=z>0,edge=z)
        w=ravel_pytree(a.network)[0]
        return S(a,(w*0,w*0,jnp.float32(0)),a,jnp.float32(0),data,jnp.float32(0),a,jnp.float32(0))
    def behaviour(self,st): return st.agent
    def deployed(self,st,*,finished): return st.agent if finished else st.target
    def update(self, st, ro, progress, key):
        s=self.settings; T,E,W=s.rollout_steps,s.num_envs,s.window; agent=st.agent
        k1,k2,k3,k4=jax.random.split(key,4)
        edge=next_values_of(agent,ro,jnp.zeros_like(ro.reward))
        new=dict(obs=ro.observation,act=ro.action,logp=ro.log_prob,rew=ro.reward,term=ro.terminated,ended=ro.ended,edge=edge)
        d=jax.tree.map(lambda a,b: jnp.concatenate([a,b],1),new,st.data) if W>1 else new
        obs,act=flatten((d["obs"],d["act"])); sh=lambda x:x.reshape(T,E*W,*x.shape[1:])
        v,A=critic(agent,obs); v=sh(v); pi=st.target.policy(obs)
        pi=sharpen(pi,s.sharp)
        need_beta=W>1 or s.use_q
        beta=agent.policy(obs) if need_beta else None
        logb=sh(beta.log_prob(act)) if need_beta else d["logp"]
        rho=jnp.exp(jnp.minimum(sh(pi.log_prob(act))-d["logp"],20)); w=jnp.exp(jnp.minimum(logb-d["logp"],20))
        nv=jnp.where(d["ended"].at[-1].set(True),d["edge"],_next(v))
        delta=d["rew"]+s.gamma*jnp.where(d["term"],0,nv)-v; raw=delta
        if s.use_q:
            pp=jax.nn.softmax(pi.logits); A=s.q*(A-(pp*A).sum(-1,keepdims=True)); Aa=sh(pick(A,act)); delta=delta-Aa
        def run(r,lam):
            c=jnp.minimum(s.cap,r); ov=jnp.repeat(c.reshape(T,W,E).mean((0,2)),E)
            lam=jnp.where(s.adapt>0,jnp.minimum(s.lam_cap,lam/ov),lam)
            return _sum_backwards(delta,s.gamma*lam*_next(c),d["ended"]),c
        uv,c=run(jnp.where(s.val_corr>0,rho,w),jnp.where(s.critic_lam<0,s.gae_lambda,s.critic_lam)); ua,_=run(jnp.where(s.adv_corr>0,rho,w),s.gae_lambda)
        age=jnp.repeat(jnp.arange(W),E)
        y=v+c*uv*jnp.where((age>0)&(s.churn>0),0,1)
        valid=jnp.where(s.since>0,st.held,st.n)+1; nc=jnp.minimum(valid,s.re_critic); na=jnp.minimum(valid,s.re_actor)
        agent=agent.adapted_to_targets(y[:,:E].ravel()); unit=agent.value_unit
        w=jnp.minimum(w,2.); m=w*(age<na); mean=lambda x:(m*x).sum()/m.sum()
        adv=ua
        if s.use_q:
            pb=jax.nn.softmax(beta.logits); Ab=A-(pb*A).sum(-1,keepdims=True)
            adv=s.q_mix*ua+jnp.where(s.all_actions>0,sh(pick(Ab,act)),Aa)
        adv=adv-mean(adv); sd=jnp.sqrt(mean(adv**2))+1e-8*unit
        a_s=dict(obs=obs,act=act,logb=logb.ravel(),w=w.ravel(),adv=(adv/sd).ravel()); c_s=dict(obs=obs,y=y.ravel())
        if s.use_q:
            Ab=Ab*s.all_actions/sd; a_s|=dict(Ab=Ab,lb=jax.nn.log_softmax(beta.logits),adv=a_s["adv"]-pick(Ab,act)); c_s|=dict(pp=pp,act=act,yq=(v+Aa+uv).ravel())
        def loss(net,a,b):
            ag=replace(agent,network=net); p=ag.policy(a["obs"]); r=jnp.exp(jnp.minimum(p.log_prob(a["act"])-a["logb"],20))
            l=(a["w"]*clipped_loss(r,a["adv"],s.clip)).mean()*((r-1-jnp.log(r+1e-20)).mean()<s.max_kl); ent=p.entropy().mean()
            vv,AA=critic(ag,b["obs"]); vl=.5*(((vv-b["y"])/unit)**2).mean()
            if s.use_q:
                l+=(jnp.exp(a["lb"])*clipped_loss(jnp.exp(jnp.minimum(jax.nn.log_softmax(p.logits)-a["lb"],20)),a["Ab"],s.clip)).sum(-1).mean()
                vl+=s.q*.5*(((jax.lax.stop_gradient(vv)+pick(AA-(b["pp"]*AA).sum(-1,keepdims=True),b["act"])-b["yq"])/unit)**2).mean()
            return l+s.value_coef*vl-s.entropy_coef*ent,dict(entropy=ent,value_loss=vl)
        weights,unravel=ravel_pytree(agent.network); rate=s.rate_at(progress)
        ones=jax.tree.map(jnp.ones_like,agent.network); is_actor=eqx.tree_at(lambda n:(n.torsos[0],n.policy_head),jax.tree.map(jnp.zeros_like,ones),(ones.torsos[0],ones.policy_head))
        rate=rate*jnp.where(ravel_pytree(is_actor)[0]>0,1,s.critic_lr)
        if hasattr(ones.policy_head,"log_std"):
            rate=rate*ravel_pytree(eqx.tree_at(lambda n:n.policy_head.log_std,ones,ones.policy_head.log_std*s.std_lr))[0]
        is_matrix=ravel_pytree(jax.tree.map(lambda x:x*(x.ndim==2),ones))[0]
        def step(carry,ix):
            wt,(m1,m2,t)=carry; take=lambda tr,i: jax.tree.map(lambda x:x.at[i].get(mode="promise_in_bounds"),tr)
            a,b=take(a_s,ix[0]),take(c_s,ix[1] if W>1 else ix[0])
            if W==1: b["obs"]=a["obs"]
            g,met=with_quick_products(jax.grad(lambda n:loss(n,a,b),has_aux=True),s.precision)(unravel(wt))
            g=as_vector(g); g=g*jnp.minimum(1,s.max_grad_norm/(jnp.linalg.norm(g)+1e-12)); t=t+1
            m1=s.b1*m1+(1-s.b1)*g; m2=s.b2*m2+(1-s.b2)*g*g
            up=m1/(1-s.b1**t)/(jnp.sqrt(m2/(1-s.b2**t))+1e-5)
            if s.muon:
                U,M=unravel(up),unravel(s.b1*m1+(1-s.b1)*g); sel=lambda n:[l.weight for to in n.torsos for l in to.layers]
                up=as_vector(eqx.tree_at(sel,U,[ns(x) for x in sel(M)]))
            return (stored(wt-rate*(up+s.decay*is_matrix*wt)),(m1,m2,t)),met
        order=permutations(k1,s.epochs,T*E).reshape(-1,T*E//s.minibatches); u=jax.random.uniform(k2,order.shape)
        at=lambda n: order//E*(E*W)+order%E+jnp.minimum((u*n).astype(jnp.int32),W-1)*E
        (weights,opt),met=jax.lax.scan(step,(weights,st.opt),(at(na),at(nc)))
        learned=replace(agent,network=unravel(weights)).adapted_to_observations(flatten(ro.observation))
        f=lambda x:x[:,:E]; overlap=jnp.minimum(1,f(rho)).mean()
        rc=jnp.minimum(f(rho),3.); rc=rc/rc.mean(); ad=f(ua+Aa if s.use_q else ua); terms=(1-rc)*(ad-ad.mean())
        lead=terms.mean()/(terms.std()/(T*E)**.5+1e-12*unit)*(st.held>0)
        moved=f(v)-st.before.value(flatten(ro.observation)).reshape(T,E); left=f(y-v)
        drift=(moved*left).mean()/((moved**2).mean()+1e-20)
        held=st.held+1
        calm=jnp.where(drift<=0,st.calm+1,0)
        commit=(held>=s.hold)|(overlap<s.floor)|(lead>s.z)|((s.drift_gate>0)&(calm>=s.min_hold))
        kl=policy_distances("c",(st.target,ro),(learned,ro),k3)["c_kl"]
        met=jax.tree.map(jnp.mean,met)|dict(commit=commit,commit_kl=jnp.where(commit,kl,jnp.nan),overlap=overlap,lead=jnp.where(st.held>0,lead,jnp.nan),drift=jnp.clip(drift,-2,2))
        # Nesterov-like: carry on past beta, along the last commit.
        go=jnp.where(commit,s.outer,0)*(1-progress); act_of=lambda a:(a.network.torsos[0],a.network.policy_head)
        learned=eqx.tree_at(act_of,learned,jax.tree.map(lambda b,p:b+go*(b-p),act_of(learned),act_of(st.target)))
        target=jax.tree.map(lambda a,b:jnp.where(commit,a,b),learned,st.target)
        return S(learned,opt,target,jnp.where(commit,0,held),jax.tree.map(lambda x:x[:,:E*(W-1)],d),st.n+1,st.agent,jnp.where(commit,0,calm)),met
anps.register("x",X)
